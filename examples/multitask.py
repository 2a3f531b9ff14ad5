"""One network reads two overlaid digits and redraws its input: three losses, one trunk.

    python examples/multitask.py

The digits are scikit-learn's copy of the UCI set (Alpaydin and Kaynak).
"""

import argparse
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn
from torch.nn import functional as F

from gradcombine import MSOO, History, diagnose

Batch = tuple[Tensor, Tensor, Tensor]


class Reader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(96, 128), nn.ReLU(), nn.Linear(128, 64), nn.ReLU())
        self.left, self.right, self.redraw = nn.Linear(64, 10), nn.Linear(64, 10), nn.Linear(64, 96)

    def forward(self, pixels: Tensor, left: Tensor, right: Tensor) -> dict[str, Tensor]:
        features = self.trunk(pixels)
        return {
            "left": F.cross_entropy(self.left(features), left),
            "right": F.cross_entropy(self.right(features), right),
            "redraw": (self.redraw(features) - pixels).square().sum(dim=1).mean(),
        }


def overlay(images: Tensor, labels: Tensor, count: int) -> Batch:
    first, second = torch.randint(len(images), (2, count))
    pixels = torch.maximum(F.pad(images[first], (0, 4)), F.pad(images[second], (4, 0)))
    return pixels.flatten(1), labels[first], labels[second]


def main() -> None:
    parser = argparse.ArgumentParser(description="Train one network on three losses.")
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--solver", default="fairgrad")
    parser.add_argument("--out", type=Path, default=Path("out/multitask"))
    args = parser.parse_args()
    torch.manual_seed(0)
    digits = load_digits()
    images, labels = torch.tensor(digits.images).float() / 16, torch.tensor(digits.target)
    train, test = (images[:1400], labels[:1400]), (images[1400:], labels[1400:])

    model, history = Reader(), History()
    diagnose(model(*overlay(*train, 128)), model)
    opt = MSOO(torch.optim.Adam(model.parameters(), lr=3e-3), args.solver)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(opt, args.steps)
    for _ in range(args.steps):
        opt.step(model(*overlay(*train, 128)))
        schedule.step()
        history.record(opt.report)
    print(f"\n{opt.report}\n")

    pixels, left, right = overlay(*test, 2000)
    for name, head, truth in (("left", model.left, left), ("right", model.right, right)):
        correct = head(model.trunk(pixels)).argmax(dim=1) == truth
        print(f"Test accuracy, {name}: {correct.float().mean():.3f}")
    history.plot(args.out / "history.png")
    print(f"Wrote {args.out / 'history.png'}")


if __name__ == "__main__":
    main()
