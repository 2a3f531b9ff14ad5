"""Search, the loop that users hold."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, NoReturn, SupportsFloat

from .._interop._randomness import RandomState
from .._interop._warning import warn
from .._optimizer import MSOO
from .._reporting._plotting import require_matplotlib, saved
from ._copying import on_host
from ._feed import Feed, Position
from ._moves import Moves
from ._progress import Progress, Settings, decode, encode
from ._race import Race
from ._rounds import Span, plan
from ._run import Run, Snapshot
from ._summary import is_flat, summary, typical_weights

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class _Loop[Batch]:
    """No iterator itself, so that leaving a ``for`` ends the loop even if this is still held."""

    start: Callable[[], Iterator[Batch]]

    def __iter__(self) -> Iterator[Batch]:
        return self.start()


class Search:
    """Tune an MSOO's ``priorities`` during one run, for the best value of your own score.

    Each round trains a few branches with different priorities, on the same batches and random
    numbers, and goes on from the best. What is left is an ordinary run of ``steps`` steps, whose
    priorities change between rounds. Printing the search shows each round's scores and its change.

    Args:
        opt: The optimizer that the loop steps, with any solver, λ and exempt losses. Its priorities
            are where the search starts, and a priority of 0 stays 0.
        score: Returns one number for the model as it is, such as its error on validation data. It
            needs no gradient, and is called once for each branch: 30 times in most searches. The
            modules' modes, their buffers and the random generators are put back afterwards.
        steps: The length of the run that is kept, in batches. It must be 20 or more, and a full
            search of ten rounds needs 200.
        restore: All else that the loop changes: modules, tensors, schedulers, a ``History``, other
            optimizers, random generators of your own, and any object with ``state_dict`` and
            ``load_state_dict``. Frozen parts of a model can be left out, and a lazy model must have
            run once. The optimizer, its scaler and the global generators of torch, NumPy and Python
            are always restored.
        budget: The loop's body runs at most this many times ``steps``. Below 3, only the first
            rounds are searched; above it, each round has more branches.
        maximize: Whether a higher score is better. Gains are judged as a share of the score, or
            for a maximized score between 0.5 and 1, as a share of its distance from 1.

    Example:
        >>> import torch
        >>> x = torch.zeros((), requires_grad=True)
        >>> opt = MSOO(torch.optim.SGD([x], lr=0.1), solver="sum", lam=0)
        >>> search = Search(opt, lambda: abs(x - 0.8), steps=200, restore=[x])
        >>> for _ in search(range(200)):
        ...     opt.step({"to zero": x**2, "to one": (x - 1) ** 2})
        >>> round(x.item(), 1)  # The plain sum would stop at 0.5.
        0.8

    How it chooses:
        The run is cut into ten rounds, or as many as give each between 20 and 500 steps. A round
        trains one branch with the weights as they are, and then two challengers.

        - A challenger multiplies or divides one weight of the round's best branch, at first by 4,
          and the losses take turns. A move that wins grows. One that loses is tried the other way,
          and then shrinks. With four or more losses, one more move takes all the gradients' norms
          towards each other.
        - One step in each round measures each loss's gradient. The first round tries capping the
          norms at their median, which mends a badly scaled loss at once. A loss that is under 1% of
          the step is raised straight to 1%.
        - New weights change the step's length, and short rounds favour short steps. So all the
          weights are rescaled to undo half of that change, on a logarithmic scale. Their overall
          size can therefore drift, which acts a little like tuning the learning rate.
        - A branch is scored at its parameters' mean over the last 30% of the round, because at a
          high learning rate one step's score is mostly luck. Training goes on from the last step,
          not from that mean, and the last round is scored as it ends.
        - A challenger must gain 5% in the first round, 2% in the second, and almost nothing by
          mid-run, because early scores reward shortcuts such as a network of zeros.

    When a branch diverges:
        A branch loses if its score, a loss or a gradient is not finite, and the search goes on. If
        every branch of a round diverges, a ``FloatingPointError`` names the loss. A scaler's
        overflows, and steps skipped under ``on_nonfinite="skip"``, end no branch.
    """

    def __init__(
        self,
        opt: MSOO,
        score: Callable[[], SupportsFloat],
        *,
        steps: int,
        restore: Iterable[Any] = (),
        budget: float = 3.0,
        maximize: bool = False,
    ) -> None:
        if not callable(score):
            raise TypeError(
                f"score must be a function of no arguments, not a {type(score).__name__}. "
                "Pass validation_error, without calling it."
            )
        self._spans = plan(steps, budget)
        self._settings = Settings(int(steps), float(budget), bool(maximize))
        self._run, self._score = Run(opt, restore), score
        self._progress, self._feed = Progress((), (), Moves()), Feed(Position())
        # While the loop runs: the state after the last whole round, and the round in hand.
        self._kept: Snapshot | None = None
        self._race: Race | None = None
        # Between loops: the random state to go on from, whatever is drawn in the meantime.
        self._paused_at: RandomState | None = None

    def __call__[Batch](self, batches: Iterable[Batch]) -> Iterable[Batch]:
        """Give a batch for each step of each branch, with a progress bar on a terminal or notebook.

        If you leave the loop, by ``break`` or an exception, the optimizer and all in ``restore``
        go back to the end of the last whole round, and another loop goes on from there. If you
        hold an iterator, from ``iter`` or ``enumerate``, that happens only when it is closed or
        dropped. The body must not assign ``opt.priorities`` or leave micro-batches waiting.

        Args:
            batches: Any iterable. It is started again when it ends, and a ``DistributedSampler``
                is told the epoch. Each item is one whole step, so to accumulate, make it a list of
                micro-batches. Every branch gets its own copy of the tensors and arrays in an
                item's lists, tuples, dicts and dataclasses. Other objects are shared, so do not
                change them in place.
        """
        if not (isinstance(batches, Iterable) or hasattr(batches, "__getitem__")):
            raise TypeError(
                f"Call the search on an iterable of batches, not a {type(batches).__name__}. "
                "If the loop needs none, pass range(steps)."
            )
        if self._progress.step == self._settings.steps:
            warn(
                f"This search has taken all its {self._settings.steps} steps, so the loop will not "
                "run. One loop covers every epoch; for a new run, make a new Search."
            )
            return ()
        return _Loop(lambda: self._loop(batches))

    @property
    def step(self) -> int:
        """The number of steps behind the model as it is now. It falls back with each branch."""
        return self._progress.step if self._race is None else self._race.step

    @property
    def weights(self) -> dict[str, float]:
        """Fixed ``priorities`` for another run with the same solver, λ and limits, by name.

        They are the geometric mean of the kept weights, and empty until the first round has ended.
        A limited loss has 0, because its limit sets its weight.
        """
        return typical_weights(self._progress)

    def rows(self) -> list[dict[str, Any]]:
        """Return a dict for each branch of each whole round, in the order that they ran."""
        return [
            {
                "start": each.start,
                "stop": each.stop,
                "weights": dict(zip(self._progress.names, branch.weights, strict=True)),
                "score": branch.score,
                "diverged": branch.diverged,
                "kept": position == each.kept,
            }
            for each in self._progress.rounds
            for position, branch in enumerate(each.branches)
        ]

    def plot(self, path: str | PathLike[str] | None = None) -> Figure:
        """Draw the weights and scores by round, and save them if given a path (PNG, PDF, …)."""
        if not self._progress.rounds:
            raise ValueError("No round has ended yet. Run the loop over search(batches) first.")
        require_matplotlib()
        from ._figure import draw

        return saved(draw(self._progress, self._settings), path)

    def state_dict(self) -> dict[str, Any]:
        """Return a whole checkpoint at the end of the last whole round, with all in ``restore``.

        It is a dict of ``search``, a JSON string with a ``version``; ``run``, the objects' states;
        and ``draws``, the place in the batches. Under DDP, each rank saves and loads its own.
        """
        state = self._run.snapshot().state if self._kept is None else on_host(self._kept.state)
        if self._paused_at is not None:
            state["random"] = self._paused_at
        return encode(self._settings, self._progress, self._feed.position, state)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Put back the search, the optimizer and all in ``restore``; or, on an error, nothing.

        A loop over the same batches then goes on bit for bit. It first reads the current epoch
        again up to its place, in the order that it had. If the loader has a ``generator`` of its
        own, put that in ``restore``. The random numbers of persistent workers cannot be restored.
        """
        self._check_idle()
        progress, position, run_state = decode(state, self._settings)
        before = self._run.snapshot()
        priorities = before.priorities
        if progress.rounds:
            priorities = dict(zip(progress.names, progress.rounds[-1].winner.weights, strict=True))
        try:
            self._run.check_fits(run_state)
            self._run.rewind(Snapshot(run_state, priorities, None))
        except (ValueError, RuntimeError, KeyError, TypeError) as error:
            self._run.rewind(before)
            raise ValueError(
                f"This search's state does not fit: {str(error).rstrip('. ')}. Build the model, "
                "the optimizer and restore=[...] as they were when it was saved."
            ) from error
        self._progress, self._feed = progress, Feed(position)
        self._paused_at = self._run.randomness.get()

    def __getstate__(self) -> NoReturn:
        raise TypeError("A Search cannot be pickled or copied. Save search.state_dict().")

    def __repr__(self) -> str:
        return summary(self._progress, self._settings)

    def _loop[Batch](self, batches: Iterable[Batch]) -> Iterator[Batch]:
        from tqdm.auto import tqdm

        run, done = self._run, len(self._progress.rounds)
        self._check_idle()
        if self._paused_at is not None:
            run.randomness.set(self._paused_at)
        self._kept, self._paused_at = run.snapshot(), None
        bar = tqdm(
            desc="Searching",
            total=sum(span.cost for span in self._spans),
            initial=sum(span.cost for span in self._spans[:done]),
            unit="step",
            disable=None if run.controls.is_first_rank else True,
        )
        try:
            with bar, run.controls.skipping():
                for span in self._spans[done:]:
                    for batch in self._round(span, batches):
                        yield batch
                        bar.update()
                    score = self._progress.rounds[-1].winner.score
                    bar.set_postfix(kept=span.stop, score=f"{score:.4g}", refresh=False)
                    self._warn_if_flat()
        except BaseException:
            run.rewind(self._kept)
            self._paused_at = self._kept.state["random"]
            raise
        finally:
            self._kept = self._race = None

    def _round[Batch](self, span: Span, batches: Iterable[Batch]) -> Generator[Batch, None, None]:
        run, kept = self._run, self._kept
        assert kept is not None
        drawn, random_state = self._feed.draw(batches, span.length, run.randomness)
        run.randomness.set(random_state)
        start = kept._replace(state={**kept.state, "random": random_state})
        self._race = Race(run, self._score, self._settings, self._progress, span, drawn)
        self._progress, self._kept = yield from self._race.branches(start)
        self._feed.advance()
        self._race = None
        run.rewind(self._kept)

    def _check_idle(self) -> None:
        if self._kept is not None:
            raise RuntimeError(
                "A loop over this search is still open. Leave it first; if you kept its iterator, "
                "call that iterator's close()."
            )

    def _warn_if_flat(self) -> None:
        rounds = self._progress.rounds
        if len(rounds) == min(2, len(self._spans)) and is_flat(rounds):
            score = rounds[0].winner.score
            warn(
                f"The score has been {'not finite' if math.isnan(score) else score} for every "
                "branch so far, so it cannot choose weights. Check that score() evaluates the "
                "model that is trained, afresh at each call, and on enough examples."
            )
