"""The ``topicmodels`` command."""

import json
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper

from topicmodels._commands._advice import for_divergence, for_lack_of_memory
from topicmodels._commands._parser import make_parser
from topicmodels._commands._terminal import print_message, print_result
from topicmodels._damage import is_out_of_memory
from topicmodels._extras import MissingExtraError

_USER_ERRORS = (MissingExtraError, OSError, TypeError, ValueError)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return the exit status."""
    if isinstance(sys.stdout, TextIOWrapper):
        # On Windows a pipe or a file takes the code page, which lacks most of the world's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = make_parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            outcome = import_module(f"topicmodels._commands._{options.command}").run(options)
        print_result(json.dumps(outcome.facts, indent=2) if options.json else outcome.text)
    except KeyboardInterrupt as interrupt:
        _say("Interrupted.", interrupt)
        return 130
    except Exception as error:
        if is_out_of_memory(error):
            _say(for_lack_of_memory(options), error)
        elif isinstance(error, FloatingPointError):
            _say(for_divergence(error, options), error)
        elif isinstance(error, _USER_ERRORS):
            _say(str(error), error)
        else:
            raise
        return 1
    return 0


def _say(message: str, error: BaseException | None = None) -> None:
    notes = getattr(error, "__notes__", ())
    print_message(" ".join(["topicmodels:", message, *notes]))
