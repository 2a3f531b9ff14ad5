"""The ECRTM authors' settings for each corpus, and the argument that chooses among them."""

import argparse
from pathlib import Path
from typing import Any

N_TOPICS = 50
BATCH_SIZE = 200
LEARNING_RATE = 0.002
HALVE_LR_EVERY = 125
# Where from_corpus would otherwise depart from the paper.
_PUBLISHED = {"kl_weight": 1.0, "damp_counts": False, "clustered_start": False, "dropout": 0.0}
SETTINGS: dict[str, dict[str, Any]] = {
    "AGNews": {"ecr_weight": 5.0, "temperature": 0.1, **_PUBLISHED},
    "YahooAnswers": {"ecr_weight": 60.0, "temperature": 0.2, **_PUBLISHED},
    "20NG": {"ecr_weight": 250.0, "temperature": 0.2, **_PUBLISHED},
}


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "folder",
        type=_corpus_folder,
        metavar="DATA_FOLDER",
        help=f"a TopMost folder named one of {', '.join(SETTINGS)}",
    )
    return parser


def _corpus_folder(text: str) -> Path:
    folder = Path(text).absolute()
    if folder.name not in SETTINGS or not folder.is_dir():
        raise argparse.ArgumentTypeError(
            f"{text} is not a TopMost folder named one of {', '.join(SETTINGS)}; "
            "the name selects the authors' settings"
        )
    return folder
