"""Describes the public names, signatures and flags. Run it on a release to take a snapshot:

PYTHONPATH=RELEASE python tests/released/surface.py > tests/released/surface-COMMIT.json
"""

import argparse
import dataclasses
import inspect
import json
import runpy
from contextlib import suppress
from unittest.mock import patch

import gradcombine
import topicmodels
import topicmodels.metrics
import toy
from gradcombine.integrations import deepxde, lightning, transformers

PACKAGES = ("gradcombine", "topicmodels", "toy")


def describe_surface():
    """Return each public name's parameters, and each flag's form; None for a plain attribute."""
    entries = {}
    for module in (gradcombine, gradcombine.solvers, topicmodels, topicmodels.metrics, toy):
        for name in dir(module):
            member = None if name.startswith("_") else getattr(module, name)
            # A type alias is not callable, and has no signature.
            if callable(member) and getattr(member, "__module__", "").startswith(PACKAGES):
                entries |= _describe_member(f"{module.__name__}.{name}", member)
    for module in (deepxde, lightning, transformers):
        for name, member in vars(module).items():
            # These modules also import names that they do not export.
            is_imported = name not in getattr(module, "__all__", ()) and (
                getattr(member, "__module__", None) != module.__name__
            )
            if not name.startswith("_") and not is_imported:
                entries |= _describe_member(f"{module.__name__}.{name}", member)
    for command in ("topicmodels", "toy"):
        entries |= _describe_flags(command, _capture_parser(command))
    return entries


def _capture_parser(package):
    """Return the parser of ``python -m PACKAGE``, wherever the package defines it."""
    parsers = []

    def record_and_exit(parser, *_):
        parsers.append(parser)
        raise SystemExit

    with patch.object(argparse.ArgumentParser, "parse_args", record_and_exit), suppress(SystemExit):
        runpy.run_module(package, run_name="__main__")
    return parsers[0]


def _describe_member(path, member):
    built_in_signature = inspect.isclass(member) and issubclass(member, Warning)
    entries = {path: [] if built_in_signature else _describe_parameters(member)}
    if inspect.isclass(member):
        project_bases = [base for base in member.__mro__ if base.__module__.startswith(PACKAGES)]
        names = {name for base in project_bases for name in vars(base)}
        if dataclasses.is_dataclass(member):
            names |= {field.name for field in dataclasses.fields(member)}
        for name in sorted(names):
            # scikit-learn adds its own set_..._request methods to each estimator.
            if not name.startswith("_") and not name.endswith("_request"):
                attribute = getattr(member, name, None)
                entries[f"{path}.{name}"] = (
                    _describe_parameters(attribute) if callable(attribute) else None
                )
    return entries


def _describe_parameters(function):
    """Return ``name KIND`` or ``name KIND default`` for each parameter."""
    described = []
    for parameter in inspect.signature(function).parameters.values():
        default = (
            ""
            if parameter.default is parameter.empty
            else repr(parameter.default).split(" at 0x")[0]
        )
        described.append(f"{parameter.name} {parameter.kind.name} {default}".strip())
    return described


def _describe_flags(command, parser):
    entries = {}
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, subparser in action.choices.items():
                entries |= _describe_flags(f"{command} {name}", subparser)
        else:
            for flag in action.option_strings or [action.dest]:
                entries[f"{command} {flag}"] = {
                    "nargs": action.nargs,
                    "default": str(action.default),
                    "required": action.required,
                    "choices": action.choices and sorted(map(str, action.choices)),
                }
    return entries


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(form)}" for name, form in describe_surface().items()]
    print("{\n" + ",\n".join(lines) + "\n}")
