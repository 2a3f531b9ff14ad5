"""NTM-ACL's two contrastive losses, on cosines between word distributions."""

import torch
from torch import Tensor
from torch.nn import functional as F


def self_supervised(generated: Tensor, augmented: Tensor, temperature: float) -> Tensor:
    """Return NT-Xent (equations 5–7): each row must pick out its twin among all the others."""
    rows = F.normalize(torch.cat([generated, augmented]))
    log_shares = _log_shares(rows, rows, temperature)
    n = len(generated)
    return -(log_shares.diagonal(n).mean() + log_shares.diagonal(-n).mean()) / 2


def discriminative(documents: Tensor, generated: Tensor, temperature: float) -> Tensor:
    """Return equations 8–9: each document must pick out the others among the generated rows."""
    real, n = F.normalize(documents), len(documents)
    log_shares = _log_shares(real, torch.cat([real, F.normalize(generated)]), temperature)
    among_real = log_shares[:, :n]
    return -(among_real.triu(1) + among_real.tril(-1)).sum() / (n * (n - 1))


def _log_shares(anchors: Tensor, candidates: Tensor, temperature: float) -> Tensor:
    """Return each anchor's log-softmax over the candidates; anchor i, also candidate i, is out."""
    logits = anchors @ candidates.T / temperature
    itself = torch.eye(*logits.shape, dtype=torch.bool, device=logits.device)
    return logits.masked_fill(itself, -torch.inf).log_softmax(dim=1)
