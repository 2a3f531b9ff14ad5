"""Run the command line as ``python -m topicmodels``."""

from topicmodels._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
