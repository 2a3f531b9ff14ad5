"""The models that the step benchmark times. Inputs are random: only their shapes matter."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


class Workload(nn.Module):
    """A model with one fixed batch; calling it gives the losses."""

    def forward(self) -> list[Tensor]:
        raise NotImplementedError


class TopicModel(Workload):
    """ECRTM in plain dense operations, with the transport plan detached."""

    counts: Tensor

    def __init__(self, words: int = 5000, topics: int = 50, width: int = 100) -> None:
        super().__init__()
        self.register_buffer("counts", torch.poisson(torch.full((200, words), 20 / words)))
        self.encoder = mlp([words, 200, 200], nn.Softplus, activate_last=True)
        self.mean = nn.Sequential(nn.Linear(200, topics), nn.BatchNorm1d(topics))
        self.log_variance = nn.Sequential(nn.Linear(200, topics), nn.BatchNorm1d(topics))
        self.output_norm = nn.BatchNorm1d(words)
        self.words = nn.Parameter(functional.normalize(torch.randn(words, width)))
        self.topics = nn.Parameter(functional.normalize(torch.randn(topics, width)))

    def forward(self) -> list[Tensor]:
        hidden = self.encoder(self.counts)
        mean, log_variance = self.mean(hidden), self.log_variance(hidden)
        theta = (mean + (log_variance / 2).exp() * torch.randn_like(mean)).softmax(dim=1)
        cost = (
            self.topics.square().sum(1, keepdim=True)
            + self.words.square().sum(1)
            - 2 * self.topics @ self.words.T
        )
        logits = self.output_norm(theta @ (-cost / 0.2).softmax(dim=0))
        reconstruction = -(self.counts * logits.log_softmax(dim=1)).sum(1).mean()
        divergence = (log_variance.exp() + mean.square() - log_variance - 1).sum(1).mean() / 2
        return [reconstruction, divergence, 100 * (_transport_plan(cost.detach()) * cost).sum()]


class Burgers(Workload):
    """A physics-informed network: the equation's residual, the initial and the boundary values."""

    inside: Tensor
    initial: Tensor
    boundary: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.network = mlp([2, 50, 50, 50, 50, 50, 1], nn.Tanh)
        x, t = 2 * torch.rand(2100) - 1, torch.rand(2100)
        t[2000:2050], x[2050:] = 0, x[2050:].sign()
        parts = torch.stack([x, t], dim=1).split([2000, 50, 50])
        for name, points in zip(["inside", "initial", "boundary"], parts, strict=True):
            self.register_buffer(name, points)

    def forward(self) -> list[Tensor]:
        points = self.inside.detach().requires_grad_()
        u = self.network(points)[:, 0]
        u_x, u_t = torch.autograd.grad(u.sum(), points, create_graph=True)[0].unbind(1)
        u_xx = torch.autograd.grad(u_x.sum(), points, create_graph=True)[0][:, 0]
        errors = [
            u_t + u * u_x - 0.01 / math.pi * u_xx,
            self.network(self.initial)[:, 0] + torch.sin(math.pi * self.initial[:, 0]),
            self.network(self.boundary),
        ]
        return [error.square().mean() for error in errors]


class Columns(Workload):
    """One output layer with a loss for each column, so that every loss reaches every parameter."""

    inputs: Tensor
    targets: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.network = mlp([21, 256, 256, 7], nn.ReLU)
        self.register_buffer("inputs", torch.randn(256, 21))
        self.register_buffer("targets", torch.randn(7, 256))

    def forward(self) -> list[Tensor]:
        outputs = self.network(self.inputs)
        return [functional.mse_loss(outputs[:, i], y) for i, y in enumerate(self.targets)]


class TrunkAndHeads(Workload):
    inputs: Tensor
    targets: Tensor

    def __init__(
        self,
        trunk: nn.Module,
        heads: list[nn.Sequential],
        loss: Callable[[Tensor, Tensor], Tensor],
        inputs: Tensor,
        targets: Tensor,
    ) -> None:
        super().__init__()
        self.trunk, self.heads, self.loss = trunk, nn.ModuleList(heads), loss
        self.register_buffer("inputs", inputs)
        self.register_buffer("targets", targets)

    def losses(self, features: Tensor) -> list[Tensor]:
        pairs = zip(self.heads, self.targets, strict=True)
        return [self.loss(head(features), target) for head, target in pairs]

    def forward(self) -> list[Tensor]:
        return self.losses(self.trunk(self.inputs))


class Residual(nn.Module):
    """ResNet's basic block."""

    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.body = nn.Sequential(
            _normed(before, after, 3, stride), nn.ReLU(), _normed(after, after, 3, 1)
        )
        self.shortcut = nn.Identity() if stride == 1 else _normed(before, after, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.body(x) + self.shortcut(x))


class Tokens(nn.Module):
    """A language model's last hidden state, with a row for each token."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, tokens: Tensor) -> Tensor:
        hidden: Tensor = self.body(tokens, use_cache=False).last_hidden_state
        return hidden.flatten(0, 1)


def lora() -> TrunkAndHeads:
    """DistilGPT2 with LoRA of rank 8, on 4 texts of 32 tokens: the next word, and a tag."""
    from peft import LoraConfig, inject_adapter_in_model
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    # Random adapters, as in mid-run: new ones start at zero, and half of their gradient with them.
    config = LoraConfig(target_modules=["c_attn"], fan_in_fan_out=True, init_lora_weights=False)
    inject_adapter_in_model(config, model)
    heads = [nn.Sequential(model.lm_head), mlp([model.config.n_embd, 20], nn.ReLU)]
    tokens = torch.randint(model.config.vocab_size, (4, 32))
    labels = torch.stack([tokens.roll(-1).flatten(), tokens.flatten() % 20])
    return TrunkAndHeads(Tokens(model.transformer), heads, functional.cross_entropy, tokens, labels)


def resnet() -> TrunkAndHeads:
    """ResNet-18 with three linear heads, on 16 images of 64 × 64."""
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    trunk = nn.Sequential(
        *(_normed(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
        *(Residual(before, after) for before, after in pairwise(widths)),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten()),
    )
    heads = [mlp([512, 10], nn.ReLU) for _ in range(3)]
    images, labels = torch.randn(16, 3, 64, 64), torch.randint(10, (3, 16))
    return TrunkAndHeads(trunk, heads, functional.cross_entropy, images, labels)


def transformer() -> TrunkAndHeads:
    """Four layers of width 128 on 16 texts of 64 tokens; one head finds words, one tags them."""
    layers = (nn.TransformerEncoderLayer(128, 4, 512, 0.0, batch_first=True) for _ in range(4))
    trunk = nn.Sequential(nn.Embedding(2000, 128), *layers, nn.Flatten(0, 1))
    heads = [mlp([128, classes], nn.ReLU) for classes in (2000, 20)]
    tokens = torch.randint(2000, (16, 64))
    labels = torch.stack([tokens.roll(1).flatten(), tokens.flatten() % 20])
    return TrunkAndHeads(trunk, heads, functional.cross_entropy, tokens, labels)


def lenet() -> TrunkAndHeads:
    trunk = nn.Sequential(
        *(nn.Conv2d(1, 10, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(10, 20, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(320, 50), nn.ReLU()),
    )
    heads = [mlp([50, 50, 10], nn.ReLU) for _ in range(2)]
    images, labels = torch.randn(256, 1, 28, 28), torch.randint(10, (2, 256))
    return TrunkAndHeads(trunk, heads, functional.cross_entropy, images, labels)


def many_heads(count: int, depth: int = 1) -> TrunkAndHeads:
    trunk = mlp([128, 512, *[512] * depth], nn.ReLU, activate_last=True)
    heads = [mlp([512, 128, 1], nn.ReLU) for _ in range(count)]
    inputs, targets = torch.randn(256, 128), torch.randn(count, 256, 1)
    return TrunkAndHeads(trunk, heads, functional.mse_loss, inputs, targets)


def tiny() -> TrunkAndHeads:
    trunk, heads = mlp([8, 16, 16], nn.ReLU, True), [mlp([16, 1], nn.ReLU) for _ in range(3)]
    return TrunkAndHeads(trunk, heads, functional.mse_loss, torch.randn(4, 8), torch.randn(3, 4, 1))


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "topic-model": TopicModel,
    "pinn": Burgers,
    "cnn": lenet,
    "one-output-layer": Columns,
    "8-heads": partial(many_heads, 8),
    "40-heads": partial(many_heads, 40),
    "resnet-18": resnet,
    "transformer": transformer,
    "lora": lora,
}


def trained(model: nn.Module) -> list[Tensor]:
    return [param for param in model.parameters() if param.requires_grad]


def twin[Module: nn.Module](model: Module) -> Module:
    """Return a copy that shares the frozen parameters."""
    return copy.deepcopy(model, {id(p): p for p in model.parameters() if not p.requires_grad})


def mlp(
    widths: list[int], activation: type[nn.Module], activate_last: bool = False
) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layers += [nn.Linear(before, after), activation()]
    return nn.Sequential(*(layers if activate_last else layers[:-1]))


def _normed(before: int, after: int, size: int, stride: int) -> nn.Sequential:
    convolution = nn.Conv2d(before, after, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after))


def _transport_plan(cost: Tensor, sweeps: int = 50) -> Tensor:
    kernel = (-20 * (cost - cost.amin(dim=0))).exp()
    rows = cost.new_full((len(cost),), 1 / len(cost))
    for _ in range(sweeps):
        columns = 1 / kernel.shape[1] / (rows @ kernel + 1e-16)
        rows = 1 / len(kernel) / (kernel @ columns + 1e-16)
    return rows[:, None] * kernel * columns
