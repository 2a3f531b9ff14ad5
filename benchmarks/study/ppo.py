"""A small PPO for discrete actions, whose policy, value and entropy losses are kept apart."""

from __future__ import annotations

from collections.abc import Iterator

import gymnasium
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from benchmarks.workloads import mlp

_COPIES, _HORIZON, _EPOCHS, _BATCHES = 16, 64, 4, 8
_DISCOUNT, _TRACE_DECAY, _CLIP = 0.99, 0.95, 0.2


class Ppo:
    """Two networks, and the usual coefficients: 0.5 on the value and 0.01 on the entropy."""

    def __init__(self, game: str, rounds: int) -> None:
        self.games, self.rounds = gymnasium.make_vec(game, _COPIES), rounds
        self.seen = torch.tensor(self.games.reset(seed=torch.initial_seed() * _COPIES)[0])
        self.ended = torch.zeros(_COPIES, dtype=torch.bool)
        actions = self.games.single_action_space
        assert isinstance(actions, gymnasium.spaces.Discrete)
        self.policy = _network(self.seen.shape[1], int(actions.n), last_gain=0.01)
        self.value = _network(self.seen.shape[1], 1, last_gain=1)
        self.network = nn.ModuleList([self.policy, self.value])

    def batches(self) -> Iterator[list[Tensor]]:
        for _ in range(self.rounds):
            played = self._play()
            for _ in range(_EPOCHS):
                for rows in torch.randperm(len(played[0])).chunk(_BATCHES):
                    yield self._losses(*(part[rows] for part in played))

    def scores(self) -> dict[str, float]:
        """Return the mean return of one new episode in each copy of the game."""
        self.seen = torch.tensor(self.games.reset(seed=10**6)[0])
        returns, playing = torch.zeros(_COPIES), torch.ones(_COPIES, dtype=torch.bool)
        while playing.any():
            returns += playing * self._act()[2]
            playing &= ~self.ended
        return {"score": float(returns.mean())}

    def _act(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the actions, their log chances, the rewards, and which games are over."""
        logs = self.policy(self.seen).log_softmax(dim=1)
        actions = logs.exp().multinomial(1)
        seen, rewards, over, timed_out, _ = self.games.step(actions[:, 0].numpy())
        self.seen, self.ended = torch.tensor(seen), torch.tensor(over | timed_out)
        paid = torch.tensor(rewards.astype(np.float32))
        return actions, logs.gather(1, actions)[:, 0], paid, torch.tensor(over)

    @torch.no_grad()
    def _play(self) -> list[Tensor]:
        # The step after an episode's end only resets the game, so it is left out.
        steps = [(self.seen, ~self.ended, *self._act()) for _ in range(_HORIZON)]
        seen, real, actions, logs, rewards, over = map(torch.stack, zip(*steps, strict=True))
        values = self.value(torch.cat([seen, self.seen[None]]))[..., 0]
        surprises = rewards + _DISCOUNT * values[1:] * ~over - values[:-1]
        gains = torch.zeros_like(values)
        for step in reversed(range(_HORIZON)):
            later = _DISCOUNT * _TRACE_DECAY * gains[step + 1]
            gains[step] = real[step] * (surprises[step] + later)
        return [part[real] for part in (seen, actions, logs, gains[:-1], (gains + values)[:-1])]

    def _losses(
        self, seen: Tensor, actions: Tensor, old_logs: Tensor, gains: Tensor, returns: Tensor
    ) -> list[Tensor]:
        logs = self.policy(seen).log_softmax(dim=1)
        ratios = (logs.gather(1, actions)[:, 0] - old_logs).exp()
        gains = (gains - gains.mean()) / gains.std()
        policy = -torch.minimum(ratios * gains, ratios.clamp(1 - _CLIP, 1 + _CLIP) * gains).mean()
        entropy = -(logs.exp() * logs).sum(dim=1).mean()
        return [policy, 0.5 * mse_loss(self.value(seen)[:, 0], returns), -0.01 * entropy]


def _network(inputs: int, outputs: int, last_gain: float) -> nn.Module:
    network = mlp([inputs, 64, 64, outputs], nn.Tanh)
    layers = [layer for layer in network.modules() if isinstance(layer, nn.Linear)]
    for layer, gain in zip(layers, (2**0.5, 2**0.5, last_gain), strict=True):
        nn.init.orthogonal_(layer.weight, gain)
        nn.init.zeros_(layer.bias)
    return network
