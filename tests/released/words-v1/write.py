"""Write the files beside this one. They come from release 0.1.0, and are never written again.

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE python write.py

Later rules split each of these texts differently.
"""

import json
import pickle
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from topicmodels._trainer import Trainer

from topicmodels import TopicModel, Vectorizer

HERE = Path(__file__).parent
TEXTS = [
    "5G masts and 3D printers",
    "C++ at AT&T",
    "inter-\nnational co\u00ad\noperation is signiﬁ cant",
    '<style>td {color: red}</style><td class="cell" nowrap>late ferry</td>',
    "Doe et al. sent an e-mail on COVID-19",
    "<!-- note -->New York ferry WWW.EXAMPLE.ORG",
]
STOP_WORDS = ["et al.", "COVID-19", "new york"]
VOCABULARY = ["e-mail", "ferry", "new york", "5g"]


def estimator(**options):
    return TopicModel(2, model="lda", epochs=4, stop_words=STOP_WORDS, **options)


def main():
    model = estimator().fit(TEXTS)
    model.save(HERE / "model.npz")
    vectorizers = [
        Vectorizer(stop_words=STOP_WORDS),
        Vectorizer(vocabulary=VOCABULARY),
        Vectorizer(stop_words=STOP_WORDS, tokenizer=str.split),
    ]
    expected = {
        "counts": [v.fit_transform(TEXTS).toarray().tolist() for v in vectorizers],
        "tokens": [list(v.tokens(TEXTS)) for v in vectorizers],
        "vocabulary": model.vocabulary_,
        "proportions": model.transform(TEXTS).tolist(),
    }
    (HERE / "objects.pickle").write_bytes(pickle.dumps((model, vectorizers)))
    (HERE / "expected.json").write_text(json.dumps(expected) + "\n")

    run_epoch = Trainer.run_epoch

    def interrupted(trainer, *arguments):
        if trainer.epoch == 2:
            raise KeyboardInterrupt
        return run_epoch(trainer, *arguments)

    with patch.object(Trainer, "run_epoch", interrupted), suppress(KeyboardInterrupt):
        estimator(checkpoint=HERE / "checkpoint.pt").fit(TEXTS)


if __name__ == "__main__":
    main()
