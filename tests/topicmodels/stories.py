"""Texts on three plain subjects, and a way to run the command on them."""

import csv

import numpy as np

SUBJECTS = {
    "pets": "cat dog kitten puppy fur paw vet leash purr bark whisker collar",
    "travel": "bus train ticket station driver platform fare tram route delay airport taxi",
    "food": "bread soup butter oven flour salad cheese onion recipe pepper crème jalapeño",
}
QUICK = {"n_topics": 3, "model": "ecrtm", "epochs": 2, "model_options": {"hidden_size": 8}}
QUICK_FLAGS = ["--model=ecrtm", "--topics", "3", "--epochs=2", "--option=hidden_size=8", "--quiet"]


def stories(n=60, seed=0):
    """Return texts and their subjects."""
    random = np.random.default_rng(seed)
    labels = [list(SUBJECTS)[row % 3] for row in range(n)]
    texts = ["The " + " ".join(random.choice(SUBJECTS[label].split(), 8)) for label in labels]
    return texts, labels


def write_table(path, texts, labels):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("kind", "text"), *zip(labels, texts, strict=True)])
    return path


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
