"""Check a user's matrix of counts, in the words by which scikit-learn knows each mistake."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from topicmodels._data._corpus import as_counts

_ROUNDING = 1e-3


def checked_counts(matrix: Any) -> Any:
    try:
        return as_counts(matrix)
    except ValueError as error:
        values = matrix.tocoo().data if sparse.issparse(matrix) else np.asarray(matrix)
        if values.dtype.kind == "c":
            fault = "Complex data not supported"
        elif values.dtype.kind not in "if" or np.ndim(matrix) != 2:
            raise
        elif not np.isfinite(values).all():
            fault = "Input contains NaN or infinity"
        elif (values < 0).any():
            fault = "Negative values in data"
        else:
            raise
        raise ValueError(f"{fault}: {error}") from None


def check_enough(shape: tuple[int, int]) -> None:
    for size, unit, meaning in ((shape[1], "feature", "words"), (shape[0], "sample", "documents")):
        if size < 2:
            raise ValueError(
                f"The counts have {size} {unit}(s) (shape={shape}) while a minimum of 2 is "
                f"required. Give more {meaning}."
            )


def check_width(found: int, n_words: int) -> None:
    if found != n_words:
        raise ValueError(
            f"X has {found} features, but TopicModel is expecting {n_words} features as input. "
            f"Count with the vocabulary that it was fitted on: these counts have {found:,} columns."
        )


def warn_of_weights(counts: Any) -> None:
    """Warn only, because counts may be weighted on purpose."""
    fractions = np.flatnonzero(np.abs(counts.data - np.rint(counts.data)) > _ROUNDING)
    if fractions.size:
        warnings.warn(
            f"The matrix holds fractions, such as {counts.data[fractions[0]]:.3g}, as TF-IDF "
            "does. Topic models need word counts, and find poor topics in weights. Give the texts, "
            "or use CountVectorizer in place of TfidfVectorizer.",
            stacklevel=3,
        )
