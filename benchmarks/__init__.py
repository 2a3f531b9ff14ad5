"""Speed and quality against rivals. Run each with ``python -m benchmarks.NAME``."""
