"""For solvers that read the products of two independent batches' gradients."""

from ._base import Array, Problem


def cross_products(method: str, problem: Problem) -> tuple[Array, str | None]:
    """Return the unbiased estimate of the Gramian, or else the Gramian itself and the reason."""
    cross = problem.cross_gramian
    if cross is not None and cross.diagonal().all():
        return cross, None
    return problem.gramian, (
        f"{method} needs each loss's gradient on two independent batches, so it used the Gramian "
        "of one, which noise biases. Give each step two micro-batches with all the losses, as in "
        "opt.accumulate(first) and opt.step(second), and leave features out."
    )
