"""A benchmark's figures, kept with the machine and the versions that gave them."""

from __future__ import annotations

import json
import os
import platform
import re
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

FOLDER = Path(__file__).with_name("records")
MARKED = re.compile(r"<!-- table: (\S+) -->\n.*?<!-- end -->", re.DOTALL)


def save(name: str, figures: Any, *rivals: str, device: torch.device | None = None) -> None:
    """Replace the record ``name``; ``rivals`` are the distributions that took part."""
    on_cuda = device is not None and device.type == "cuda"
    record = {
        "machine": torch.cuda.get_device_name(device) if on_cuda else _processor(),
        "threads": torch.get_num_threads(),
        "versions": {each: version(each) for each in ("torch", *rivals)},
        "figures": figures,
    }
    # Five digits are more than any timing has.
    short = json.loads(json.dumps(record), parse_float=lambda text: float(f"{float(text):.5g}"))
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.json").write_text(json.dumps(short, indent=1) + "\n", encoding="utf-8")


def load(name: str) -> Any:
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))


def setting(record: Any) -> str:
    versions = ", ".join(f"{name} {number}" for name, number in record["versions"].items())
    threads = "one thread" if record["threads"] == 1 else f"{record['threads']} threads"
    return f"Measured on {record['machine']}, with {threads}; {versions}."


def filled(page: str, render: Callable[[str], str]) -> str:
    """Return a page with each marked table written afresh."""
    return MARKED.sub(lambda m: f"<!-- table: {m[1]} -->\n\n{render(m[1])}\n\n<!-- end -->", page)


def _processor() -> str:
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{name} ({os.cpu_count()} cores, {torch.backends.cpu.get_cpu_capability()})"
