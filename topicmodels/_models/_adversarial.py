"""What the adversarial models share: TF-IDF documents, Dirichlet samples, generator and critics."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from topicmodels._checks import check_choice, check_integer, check_positive
from topicmodels._data._corpus import Corpus
from topicmodels._models import _adversarial_start as start
from topicmodels._models._base import Model, Turn
from topicmodels._models._batch import Batch, Clock
from topicmodels._models._normalisation import settle_statistics
from topicmodels._models._recipe import Recipe
from topicmodels._models._seeding import seeded
from topicmodels._models._term_weights import as_distributions, inverse_document_frequency

# Smaller shares of a sample count as zero: their products are subnormal, and slow on a CPU.
_SMALLEST_SHARE = 1e-12


class Adversarial(Model):
    """A generator maps θ ~ Dirichlet(1/K) to word distributions that should pass for documents.

    Before each step on the model's losses come ``critic_steps`` plain Adam steps on the
    parameters in ``critics``, each with a batch of its own. MSOO never sees those.
    """

    _idf: Tensor
    _generator: nn.Module
    _added_options = ("clustered_start",)
    clustered_start = False

    def __init__(
        self,
        n_words: int,
        n_topics: int,
        *,
        hidden_size: int,
        critic_steps: int,
        clustered_start: bool,
        seed: int,
    ) -> None:
        super().__init__(n_words, n_topics, seed=seed)
        check_integer("hidden_size", hidden_size, 1)
        check_integer("critic_steps", critic_steps, 1)
        check_choice("clustered_start", clustered_start, (True, False))
        self.hidden_size, self.critic_steps = hidden_size, critic_steps
        self.clustered_start = clustered_start
        self.critics = nn.ModuleDict()
        self.register_buffer("_idf", torch.ones(n_words))

    @classmethod
    def _for_corpus(cls, corpus: Corpus, n_topics: int, options: dict[str, Any]) -> Self:
        model = super()._for_corpus(corpus, n_topics, {"clustered_start": True} | options)
        if model.clustered_start:
            affinities, background = start.clusters(corpus, model._idf, n_topics, model.seed)
            start.start_generator(model._generator, affinities, background)
            if isinstance(model, Bidirectional):
                start.start_encoder(model._encoder, affinities)
        return model

    def _measure(self, corpus: Corpus) -> None:
        self._idf.copy_(inverse_document_frequency(corpus))

    def _recipe(self, corpus: Corpus) -> Recipe:
        recipe = Recipe(epochs=150, max_steps=3000, batch_size=64, lr=0.001, betas=(0.5, 0.999))
        if self.clustered_start:
            # The papers' rate: a higher one wears the start away.
            return replace(recipe, epochs=15, min_steps=1000, lr=0.0001)
        return recipe

    def _parameters_by_optimizer(self) -> dict[str, list[nn.Parameter]]:
        critics = list(self.critics.parameters())
        others = [p for p in self.parameters() if not any(p is c for c in critics)]
        return {"model": others, "critics": critics}

    def _take_turn(self, turn: Turn) -> dict[str, float]:
        for _ in range(self._critic_steps_at(turn.batch.clock)):
            turn.descend("critics", {"critics": self._critic_loss(turn.draw())})
            self._constrain_critics()
        return super()._take_turn(turn)

    def _critic_steps_at(self, clock: Clock) -> int:
        return self.critic_steps

    def _critic_loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def _constrain_critics(self) -> None:
        """Restore the critics' Lipschitz bound, after each of their steps."""

    def _documents(self, batch: Batch) -> Tensor:
        return as_distributions(batch, self._idf).dense()

    def _sample_topics(self, n: int) -> Tensor:
        # In double precision, because gamma draws of so small a shape underflow.
        concentration = torch.full((self.n_topics,), 1 / self.n_topics, dtype=torch.float64)
        theta = torch.distributions.Dirichlet(concentration, validate_args=False).sample((n,))
        return theta.masked_fill_(theta < _SMALLEST_SHARE, 0).to(self._idf)

    def _topic_words(self) -> Tensor:
        beta: Tensor = self._generator(torch.eye(self.n_topics).to(self._idf))
        return beta

    def _network(self, n_inputs: int, n_outputs: int) -> nn.Sequential:
        """Return a generator or an encoder, whose outputs are distributions."""
        return block(n_inputs, self.hidden_size, n_outputs).append(nn.Softmax(dim=1))


class Bidirectional(Adversarial):
    """An encoder maps documents back to θ, and the critics' parameters are clipped."""

    _encoder: nn.Module

    def __init__(
        self,
        n_words: int,
        n_topics: int = 50,
        *,
        clip: float = 0.01,
        hidden_size: int = 100,
        critic_steps: int = 5,
        clustered_start: bool = False,
        seed: int = 0,
    ) -> None:
        super().__init__(
            n_words,
            n_topics,
            hidden_size=hidden_size,
            critic_steps=critic_steps,
            clustered_start=clustered_start,
            seed=seed,
        )
        check_positive("clip", clip)
        self.clip = clip
        with seeded(seed):
            self._generator = self._network(n_topics, n_words)
            self._encoder = self._network(n_words, n_topics)
            for name, width in self._critic_inputs().items():
                self.critics[name] = block(width, hidden_size, 1)

    def encode(self, batch: Batch) -> Tensor:
        theta: Tensor = self._encoder(self._documents(batch))
        return theta

    def _finish(self, batches: Iterable[Batch]) -> None:
        settle_statistics(self._encoder, self.encode, batches)

    def _critic_inputs(self) -> dict[str, int]:
        """Return each critic's name and the width of the rows that it judges."""
        raise NotImplementedError

    @torch.no_grad()
    def _constrain_critics(self) -> None:
        for parameter in self.critics.parameters():
            parameter.clamp_(-self.clip, self.clip)


def block(n_inputs: int, width: int, n_outputs: int) -> nn.Sequential:
    # The norm comes first. Word distributions are so small beside the layer's bias that the
    # activation would otherwise be linear over nearly all of them.
    first = nn.Linear(n_inputs, width)
    return nn.Sequential(
        first, nn.BatchNorm1d(width), nn.LeakyReLU(0.1), nn.Linear(width, n_outputs)
    )


def gap(critic: nn.Module, real: Tensor, generated: Tensor) -> Tensor:
    """Return the critic's mean score of ``real`` less that of ``generated``."""
    # As one batch: normalised apart, the two would have the same mean and spread.
    scores: Tensor = critic(torch.cat([real, generated]))
    return scores[: len(real)].mean() - scores[len(real) :].mean()


def adversarial_loss(critic: nn.Module, real: Tensor, generated: Tensor) -> Tensor:
    """Return the gap's gradient with the gap's magnitude as its value.

    The gap estimates a distance, but a batch can put it below zero, which solvers that take the
    logarithm of a loss refuse.
    """
    signed = gap(critic, real, generated)
    return signed - signed.detach() + signed.detach().abs().clamp_min(1e-12)
