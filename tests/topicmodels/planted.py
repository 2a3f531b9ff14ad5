"""A synthetic corpus whose topics are known."""

import numpy as np

from topicmodels import Corpus

N_TOPICS, WORDS_PER_TOPIC = 4, 12


def planted_corpus(n_documents=200, seed=0):
    """Each document draws most of its words from one topic; word ``t2w5`` belongs to topic 2."""
    random = np.random.default_rng(seed)
    labels = random.integers(N_TOPICS, size=n_documents)
    topics = np.kron(np.eye(N_TOPICS), np.ones(WORDS_PER_TOPIC)) + 0.03
    counts = random.poisson(1.5 * topics[labels])
    vocabulary = [f"t{k}w{i}" for k in range(N_TOPICS) for i in range(WORDS_PER_TOPIC)]
    return Corpus(counts, vocabulary, labels=labels)


def embedded(corpus):
    """Add a stand-in for sentence embeddings: one fixed random projection of the counts."""
    projection = np.random.default_rng(0).normal(size=(len(corpus.vocabulary), 16))
    vectors = corpus.counts @ projection
    return Corpus(corpus.counts, corpus.vocabulary, labels=corpus.labels, document_vectors=vectors)
