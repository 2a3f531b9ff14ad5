"""MSOO, the optimizer that users hold."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Literal
from weakref import ref

from torch import Tensor, nn
from torch.amp.grad_scaler import GradScaler
from torch.optim import LBFGS, Optimizer

from . import _checkpoint, _pickles
from ._attributes import fixed, option
from ._closure import step_with_closure
from ._gradients import Features, Group, Jacobian, Losses, LossesLike, parse
from ._interop._clipping import clip_gradients
from ._interop._combine import stand_in
from ._interop._internals import (
    find_accelerate_wrapper,
    find_lightning_scaler,
    record_no_overflow,
    supports_step_hooks,
    uncompiled,
)
from ._interop._scaler import check_scaler, check_scaler_call, check_unscaled, step_through
from ._interop._several import Several, find_nested_optimizers
from ._interop._unsupported import refuse_fsdp1
from ._interop._update_rule import get_momentum, is_scale_sensitive
from ._interop._wrapper import OptimizerWrapper
from ._reporting._left_out import WRAPPED, allow_missing_gradients, describe_left_out
from ._reporting._report import Report
from ._step import Stepper
from ._weights import Lam, PerLoss, check_options
from .solvers._registry import SolverLike, as_solver

# Walking the graph at every step would be slow, and parameters are unfrozen only now and then.
_LOOK_EVERY = 100


class MSOO(OptimizerWrapper):
    """Train on several losses with any optimizer: ``MSOO(Adam(params)).step(losses)``.

    Each loss Lᵢ becomes a surrogate Sᵢ = Lᵢ + λᵢ·Σⱼ Lⱼ. The solver weighs the surrogates'
    gradients, and the inner optimizer steps along their weighted sum. With weights that are not
    negative, no loss outweighs another by more than 1 + 1/min λ; ``lam=0`` is the plain solver.

    Le, Vuong et al. 2025, [Multi-Surrogate-Objective Optimization for Neural Topic
    Models](https://aclanthology.org/2025.findings-emnlp.9/).

    This is a ``torch.optim.Optimizer``, so schedulers, parameter groups and hooks work on it. Each
    option is also an attribute. Assign one between steps, and it applies from the next; only
    ``solver``, ``solve_on`` and ``process_group`` cannot be assigned.

    Args:
        optimizer: The optimizer that updates the parameters; it stays at hand as ``inner``. Or a
            list of optimizers, which share one solve and then each take their step. No parameter
            may be in two, and LBFGS must be alone. ``param_groups`` has all their groups, in the
            list's order. A scheduler may hold the MSOO or one of the list; a scaler takes the MSOO.
        solver: A name from ``solver_names()``, a ``Solver``, or a function from the surrogates'
            Gramian, a NumPy array, to their weights.
        lam: λ, as a number, one for each loss (a list or a dict), ``"adaptive"``, or an
            ``AdaptiveLambda``. Adaptive λ is about 1/n for n losses. Of fixed values, the paper
            finds 0.4 to 0.8 best.
        refresh: Solve every so many steps. The steps between reuse the weights, and take one
            backward pass.
        normalize: True divides each loss by a running mean (with a decay of 0.9) of its gradient's
            norm before mixing, which makes a regulariser as strong as a task. ``"auto"`` rescales
            only the losses that are far from the others.
        exempt: Names or positions of losses, such as regularisers, that take no part in the total,
            in λ or in the solve, and are added as given.
        priorities: Factors on the losses' weights (a list or a dict). They apply after the solve,
            so they also count under a solver that ignores scale, and on exempt losses.
        limits: Upper bounds, such as ``{"kl": 5.0}``. These losses stay out of the solve, and
            their weights are steered so that the rest is minimised within the bounds.
        length: ``"solver"`` keeps the solver's step length. ``"sum"`` rescales the balanced part
            to its plain sum's length, so that a tuned learning rate and a regulariser keep their
            meaning. Where gradients nearly cancel, the stretch stops at ten times the plain sum's
            weighted norms. The default is ``"sum"`` if a loss is exempt, or is limited under a
            solver that reads gradients. It is also ``"sum"`` if λ is not 0 and the optimizer's
            update is proportional to the gradient, as SGD's is. A solver of loss values then keeps
            its single pass, and its weights are scaled to add up to the plain sum's.
        max_grad_norm: Clip the combined gradient to this 2-norm before each update. It is the
            norm of the unscaled gradient, over all parameters and ranks.
        solve_on: Solve on these parameters, and give the others the plain sum's gradient, times
            the priorities. Norms then come from these parameters, and a loss that misses them
            leaves the solve.
        on_nonfinite: On a NaN or infinite loss or gradient, ``"raise"`` a FloatingPointError or
            ``"skip"`` the step. Either way no parameter and no state changes.
        scaler: The GradScaler, in float16 training. Pass the losses unscaled.
        process_group: The ranks that train this model. None means all of them, if
            torch.distributed is running; False turns synchronisation off.

    Example:
        >>> import torch
        >>> x = torch.zeros(2, requires_grad=True)
        >>> opt = MSOO(torch.optim.SGD([x], lr=0.1), solver="mgda", lam=0.5)
        >>> opt.step({"first": (x[0] - 1) ** 2, "second": (x[1] - 1) ** 2})
        >>> opt.report.effective_weights
        array([1., 1.])
        >>> x.detach()
        tensor([0.2000, 0.2000])

    What automatic normalizing does:
        A loss whose mean gradient norm is within 10 times the median is left as you wrote it.
        Beyond that it is rescaled towards the median, and from 100 times on it is brought all the
        way. Of two middle norms, the median is the lower. With no such outlier, the steps are
        exactly the default's.

        A weight penalty is small on purpose, so it is never scaled up and has no say in the median.
        It is recognised by its gradient, no entry of which has ever moved a parameter away from
        zero. With very few parameters, a small task can behave so too.

        Any other regulariser is small because it is near its minimum. A boost shrinks its gradient,
        which earns it a larger boost, until it holds the model still. Two guards stop that, and
        each warns once. A run in which neither acts is unchanged by them.

        - A loss that begins near zero, such as a KL under a warm-up, is *held back*: its gradient
          counts as up to ten times its size. The sign is that, beside a larger loss, its value is
          3 times smaller than its gradient suggests. It is let go if the larger loss's gradient
          triples and keeps pace with its own, as an equation's residual does, or if from 50 steps
          on neither its value nor its gradient is three times its first. Otherwise it warns then.
        - A loss that outweighs another tenfold is *tied* to it for the rest of the run, so that the
          two are weighed as you wrote them, on either of two signs. It falls 100 times further
          than the other while its gradient shrinks, as a residual with a trivial solution does. Or
          it pulls against the other while its value moves 100 times less, as an entropy bonus does.

        The guards can be wrong, so still name regularisers in ``exempt``. One that shows none of
        these signs, such as a bonus with no minimum, is boosted in full, and one that is held back
        can still get more weight than you wrote. A task that is solved long before the others is
        tied by mistake; multiply it by a constant if it needs more weight. A tie takes some tens of
        solves, which is that many times more steps under ``refresh``, and harm done by then can
        last.

    How limits are kept:
        A limited loss's weight is a Lagrange multiplier, steered by the earlier steps' values. It
        starts small when the bound is first exceeded and moves by factors, so it has no scale to
        tune. A very large multiplier shrinks the other weights instead, and one that makes the
        steps unstable is halved. With ``solver="sum", lam=0``, a step is one backward pass.

        The bound applies to the value in the report, which is a sum over micro-batches and a mean
        over ranks. If the loss is None in some of them, or a framework ends an epoch with fewer
        micro-batches, the value is extrapolated to a full step. The excess is judged against the
        bound, so subtract any large constant from both, or the steering will be slow. Priorities
        and ``Search`` leave a limited loss alone, and LBFGS is refused.

        If the multiplier is at its maximum or keeps making steps unstable, and the loss's mean
        stays over 5% above the bound for two windows of 500 steps without falling, ``step`` raises
        a RuntimeError before the update.

    When weights are reused:
        Under ``refresh``, λ's history advances at every step, but the solver's state and the means
        of the norms advance only on solves. The report marks the other steps as stale, and the
        solver's guarantees do not hold on them. A step solves early if an option or the set of
        present losses has changed, or if the reused direction has become 5 times longer or shorter.
        So every step of a warm-up solves. With ``accumulate``, the first micro-batch decides, so
        every step solves if tasks take turns across micro-batches. With ``solve_on``, a reused step
        takes two passes. A solver that has no weights is refused.

    Solvers that read only the losses:
        Such a solver sees the surrogates' values and takes one backward pass, so its report has no
        norms unless you call ``measure_next`` before the step. With ``accumulate``, ``solve_on`` or
        ``length="sum"``, which ``exempt`` turns on, it takes a pass for each loss. It cannot be
        used with ``normalize``.

    Checkpoints:
        ``state_dict`` is the inner optimizer's, with two more entries in its first parameter group.
        ``msoo`` is a JSON string with a ``version``, and ``msoo_rows`` is a tuple of tensors, for
        solvers whose state has the model's size. Loading restores every option but ``solver``,
        ``scaler`` and ``process_group``. The state of another solver, or of a built-in one with
        other arguments, is refused. A plain optimizer's checkpoint loads, and MSOO's own state then
        starts afresh. A pickled MSOO holds all the options, but no step that is under way.

        Random solvers draw from ``torch.initial_seed()`` as it was when the MSOO was built. They
        leave torch's generator alone, and resume exactly.
    """

    lam, refresh, normalize = option("lam"), option("refresh"), option("normalize")
    exempt, priorities, limits = option("exempt"), option("priorities"), option("limits")
    length, on_nonfinite = option("length"), option("on_nonfinite")
    max_grad_norm = option("max_grad_norm")
    solver = fixed("solver", lambda s: s.planner.options.solver, lambda _, new: as_solver(new))
    solve_on = fixed("solve_on", lambda s: s.jacobian.solve_on, lambda o, p: o._check_solve_on(p))
    process_group = fixed("process_group", lambda s: s.jacobian.process_group, lambda _, new: new)

    def __init__(
        self,
        optimizer: Optimizer | Sequence[Optimizer],
        solver: str | SolverLike = "fairgrad",
        lam: Lam = "adaptive",
        *,
        refresh: int = 1,
        normalize: bool | Literal["auto"] = False,
        exempt: str | int | Iterable[str | int] | None = (),
        priorities: PerLoss | None = None,
        length: Literal["solver", "sum"] | None = None,
        solve_on: Tensor | Iterable[Tensor] | None = None,
        on_nonfinite: Literal["raise", "skip"] = "raise",
        scaler: GradScaler | None = None,
        process_group: Group = None,
        limits: Mapping[Any, float] | None = None,
        max_grad_norm: float | None = None,
    ) -> None:
        given: Any = optimizer if isinstance(optimizer, list | tuple) and optimizer else [optimizer]
        for each in given:
            if not isinstance(each, Optimizer) or isinstance(each, MSOO):
                raise TypeError(
                    "MSOO wraps a plain optimizer, as in MSOO(Adam(model.parameters())), "
                    f"or a list of them, not a {type(each).__name__}."
                )
        super().__init__(given[0] if len(given) == 1 else Several(given))
        options = check_options(
            as_solver(solver), lam, refresh, normalize, exempt, priorities, length, on_nonfinite,
            isinstance(self.inner, LBFGS), limits, max_grad_norm, is_scale_sensitive(self.inner),
        )  # fmt: skip
        jacobian = Jacobian(options.solver, self._check_solve_on(solve_on), scaler, process_group)
        self._stepper = Stepper(options, jacobian)
        _checkpoint.mark(self.param_groups[0], options.solver)
        self._register_direct_step_check()

    @property
    def report(self) -> Report | None:
        """What happened in the last step; None before the first."""
        return self._stepper.report

    @property
    def scaler(self) -> GradScaler | None:
        """The GradScaler. It can be set later, for frameworks that make their own."""
        return self._stepper.jacobian.scaler

    @scaler.setter
    def scaler(self, scaler: GradScaler | None) -> None:
        self._stepper.jacobian.scaler = check_scaler(scaler)

    @uncompiled
    def step(  # type: ignore[override]
        self,
        losses: LossesLike | Callable[[], Any] | None = None,
        *,
        closure: Callable[[], Any] | None = None,
        features: Features = None,
    ) -> Any:
        """Update the parameters.

        ``step(losses)`` is ``backward(losses)``, ``step()`` and ``zero_grad()``, with the
        scaler's calls if there is one. ``step()`` applies what is in ``.grad``.

        An error before the inner optimizer's update, such as running out of memory, changes no
        parameter and no state, so you can compute the losses and step again. If it took
        accumulated micro-batches with it, or left ``.grad`` half written, the next call raises
        until you call ``zero_grad()`` and start that step again.

        Args:
            losses: From 1 to 500 losses, in a dict, a list, a tuple or a 1-D tensor. Unnamed ones
                are called ``loss_0``, ``loss_1`` and so on. Pass the same ones at every step, with
                None for a task that is missing from the batch. A dict may gain a key in mid-run,
                but under ``Search``, in distributed training, or if an option names that loss,
                pass it as None from the start.
            closure: A function that calls ``backward(losses)`` or returns the losses, as LBFGS
                needs. It may also be the first argument. The weights are solved at its first
                evaluation and held through the step, because a line search needs one fixed
                function. For LBFGS they are scaled to sum to the number of losses.
            features: The trunk's output, from which the heads compute the losses, or a list of
                such tensors. The solver then reads the gradients there, so the trunk takes one
                backward pass and one copy of its gradient, however many losses there are.

        Unusual losses:
            A loss that is None, constant or detached adds no gradient, but the solver still sees
            its surrogate, which is λ times the total. Only a surrogate with a zero gradient leaves
            the solve, so it never halts the others. A parameter that no loss reaches keeps
            ``.grad = None``, so momentum and weight decay leave it alone. A loss that
            backpropagates in a hook, as GradCache's do, is weighted like any other, provided that
            it does so from its first batch. A detached loss beside it is refused, because its
            gradient may be inside the cached one.

            A gradient whose square would overflow float32, or whose norm is under 10⁻¹², is
            measured again in float64. Float64 gradients must stay between about 10⁻¹⁵⁰ and 10¹⁵⁰.

        Solving at the features:
            This is [Sener and Koltun's MGDA-UB](https://arxiv.org/abs/1810.04650). The step is
            still the exact gradient of a weighted sum, but the weights are approximate, so a
            solver's guarantees no longer hold. With heads on a trunk, that costs little accuracy in
            [our runs](../results.md).

            - A loss that differentiates the network by its inputs, as an equation's residual does,
              is refused: part of its gradient bypasses the features, so its weight would be wrong.
            - Pass the very tensor that the heads read. What a DDP or a compiled model returns can
              be a copy, so under DDP keep the tensor as an attribute of the module, and compile the
              trunk and the heads apart. With ``retain_grad()``, its ``.grad`` is meaningless.
            - The report's norms and cosines are those at the features. So are the means of
              ``normalize``, which take some tens of steps to follow a switch.
            - A loss that does not depend on the features, such as a penalty, is added as given.
            - ``length`` defaults to ``"sum"``, and the first micro-batch sets the weights.
            - It cannot be used with ``solve_on``, or with a solver that reads whole gradients.
            - The heads take a second pass if a loss also reaches the trunk by another way, such as
              a skip connection or a tied weight. They also do under FSDP2, and under reentrant
              checkpointing, which only the trunk may use.
        """
        if features is not None and (losses is None or callable(losses)):
            raise TypeError("features go with the losses: pass them to backward(losses).")
        if callable(losses) and closure is None:
            losses, closure = None, losses
        if closure is not None:
            if losses is not None:
                raise TypeError("Pass step() the losses or a closure, not both.")
            if self._stepper.jacobian.scaling:
                raise ValueError("A GradScaler cannot work with a closure. Call step(losses).")
            return step_with_closure(
                closure, self.inner, self._stepper, self.backward, self._prepare_update
            )
        if isinstance(self.inner, LBFGS):
            raise TypeError(
                "LBFGS evaluates the losses several times a step. Pass a function that computes "
                "them: opt.step(lambda: [first_loss(), second_loss()])."
            )
        if losses is None:
            return self._apply()
        return self._whole_step(parse(losses, features))  # type: ignore[arg-type]

    @uncompiled
    def backward(self, losses: LossesLike, *, features: Features = None) -> None:
        """Solve, on these losses and any accumulated ones, and add the direction to ``.grad``."""
        self._add(parse(losses, features), None, last=True)

    @uncompiled
    def accumulate(self, losses: LossesLike, *, features: Features = None) -> None:
        """Hold a micro-batch's gradients for the next solve. They add up, so divide the losses."""
        self._add(parse(losses, features), None, last=False)

    @uncompiled
    def combine(self, losses: LossesLike, *, last: bool, features: Features = None) -> Tensor:
        """Return the losses' sum, for a framework to scale and call ``.backward()`` on.

        That call does ``backward(losses)`` if ``last``, and otherwise ``accumulate(losses)``.
        The result may be multiplied, but add no other term to it: make that one of the losses.
        In float16, set ``scaler`` to the framework's.

        In Lightning without the decorator:
            To skip the last micro-batch of a step, pass None for each loss.

            ```py
            def training_step(self, batch, batch_idx):
                trainer, opt = self.trainer, self.trainer.optimizers[0]
                opt.scaler = getattr(trainer.precision_plugin, "scaler", None)
                full = (batch_idx + 1) % trainer.accumulate_grad_batches == 0
                return opt.combine(self.net(**batch), last=full or trainer.is_last_batch)
            ```

        In the Trainer without the mixin:
            The Trainer uses your optimizer as it is, whatever its arguments say, and takes the
            losses for predictions. ``auto_find_batch_size`` needs the mixin.

            ```py
            class ByHand(Trainer):
                def __init__(self, opt, **arguments):
                    super().__init__(optimizers=(opt, None), **arguments)
                    self.msoo = opt
                    self.model_accepts_loss_kwargs = False  # Our losses are means.

                def compute_loss(self, model, inputs, return_outputs=False, **_):
                    # DataParallel gives each loss once for each GPU.
                    losses = {name: loss.mean() for name, loss in model(**inputs).items()}
                    self.msoo.scaler = self.accelerator.scaler
                    total = self.msoo.combine(losses, last=self.accelerator.sync_gradients)
                    return (total, losses) if return_outputs else total
            ```
        """
        parsed = parse(losses, features)
        return stand_in(parsed.values.sum(), lambda factor: self._add(parsed, factor, bool(last)))

    def leave_out(self, params: nn.Module | Tensor | Iterable[nn.Module | Tensor]) -> None:
        """Say that the losses reach these parameters, and are not meant to train them."""
        for each in [params] if isinstance(params, nn.Module | Tensor) else params:
            self._left_out.update([each] if isinstance(each, Tensor) else each.parameters())
        allow_missing_gradients(self._left_out)

    def measure_next(self) -> None:
        """Have the next step take each loss's gradient, so that its report has fresh norms.

        That is a pass for each loss. It changes nothing where every step takes them anyway.
        """
        self._stepper.planner.measuring = True

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear ``.grad``, and drop accumulated micro-batches and a solve not yet applied."""
        self._stepper.discard()
        # Not every third-party optimizer takes the argument.
        self.inner.zero_grad(*([] if set_to_none else [False]))

    def __repr__(self) -> str:
        options = self._stepper.planner.options
        inner = self.inner if isinstance(self.inner, Several) else type(self.inner).__name__
        return (
            f"MSOO({inner}, solver={options.solver}, lam={options.lam}, "
            f"refresh={options.refresh}, normalize={options.normalize!r})"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_stepper": _pickles.pack(self._stepper)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"_left_out": set(), **state})
        self._left_out: set[Tensor]
        WRAPPED.add(self)
        if "_stepper" in state:
            self._stepper = _pickles.unpack(state["_stepper"])
            self._register_direct_step_check()

    def _register_direct_step_check(self) -> None:
        # A weak reference, because the inner optimizer can outlive this wrapper.
        hook = partial(_check_direct_step, ref(self._stepper))
        for optimizer in filter(supports_step_hooks, find_nested_optimizers(self.inner)):
            optimizer.register_step_pre_hook(hook)

    def _add(self, losses: Losses, factor: Tensor | None, last: bool) -> None:
        stepper, params = self._stepper, self._trainable()
        if stepper.report is None:
            refuse_fsdp1(params)
        if self.scaler is None:
            self.scaler = find_lightning_scaler(self)
        if stepper.planner.options.limits:
            stepper.momentum = get_momentum(self.inner)
        due = stepper.report is None or stepper.memory.steps % _LOOK_EVERY == 0
        due = due and "left out" not in stepper.reporter.warned
        if due and (message := describe_left_out(losses, params, self._left_out)):
            stepper.reporter.once("left out", message)
        stepper.add(losses, params, factor, last)

    def _whole_step(self, losses: Losses) -> None:
        stepper = self._stepper
        report, accumulated = stepper.report, stepper.waiting is not None
        wrapper = find_accelerate_wrapper()
        if wrapper is not None and wrapper.gradient_state.num_steps > 1:
            raise RuntimeError(
                "While accumulating, Accelerate's optimizer drops all losses but the last "
                "micro-batch's. Call accelerator.backward(raw.combine(losses, "
                "last=accelerator.sync_gradients)) with the unprepared MSOO, then step()."
            )
        try:
            self._add(losses, None, last=True)
            if stepper.jacobian.scaling and self._has_gradient():
                assert self.scaler is not None
                step_through(self.scaler, self)
            else:
                self._apply()
        except BaseException:
            if stepper.report is not report:
                stepper.broken = accumulated
            raise
        finally:
            if stepper.report is not report:  # Then .grad has been written.
                stepper.staged = None
                for param in self._parameters():
                    param.grad = None

    def _apply(self) -> None:
        self._stepper.check_finished()
        staged = self._stepper.staged
        if staged is not None and staged.scaled and self.scaler is not None:
            check_unscaled(self.scaler, self, self.inner)
        if staged is None or staged.plan.decision is not None:
            self._prepare_update()
            self._stepper.update_parameters(self.inner.step)
        self._stepper.commit()

    def _prepare_update(self) -> None:
        """Check and clip ``.grad``, which is unscaled and the same on every rank by now."""
        stepper = self._stepper
        if stepper.staged is None and self._has_gradient():
            # torch's distributed checkpoints create the state by a step with zero gradients.
            gradients = (param.grad for param in self._parameters() if param.grad is not None)
            if stepper.memory.steps or any(gradient.any() for gradient in gradients):
                stepper.reporter.note_bypass(stepper.memory.steps, stepper.report is None)
        if (wrapper := find_accelerate_wrapper()) is not None:
            _check_no_options(wrapper)
        if (max_norm := stepper.planner.options.max_grad_norm) is not None:
            clip_gradients(dict.fromkeys(self._parameters()), max_norm)

    def _before_scaler_steps(self, scaler: GradScaler, arguments: tuple[object, ...]) -> None:
        solved = self._stepper.staged is not None
        check_scaler_call(arguments, unknown=solved and scaler is not self.scaler)
        if solved and not self._has_gradient():
            record_no_overflow(scaler, self)

    def _has_gradient(self) -> bool:
        return any(param.grad is not None for param in self._parameters())

    def _parameters(self) -> list[Tensor]:
        return [param for group in self.inner.param_groups for param in group["params"]]

    def _trainable(self) -> list[Tensor]:
        # Read afresh at each step: parameters get frozen, added and swapped, and tied ones repeat.
        return list({id(p): p for p in self._parameters() if p.requires_grad}.values())

    def _check_solve_on(
        self, solve_on: Tensor | Iterable[Tensor] | None
    ) -> frozenset[Tensor] | None:
        if solve_on is None:
            return None
        if isinstance(self.inner, LBFGS):
            raise ValueError(
                "LBFGS minimises one weighted sum over all parameters, which solve_on does not "
                "give. Leave solve_on out."
            )
        given = [solve_on] if isinstance(solve_on, Tensor) else solve_on
        chosen = frozenset(given if isinstance(given, Iterable) else ())
        if not chosen or not chosen <= set(self._parameters()):
            raise ValueError(
                "solve_on must be one or more of the optimizer's parameters, such as "
                "model.trunk.parameters()."
            )
        return chosen

    def _get_settings(self) -> _checkpoint.Settings:
        return _checkpoint.Settings(self._stepper.planner.options, self.solve_on)

    def _save(self) -> dict[str, Any]:
        state_dict, stepper = super()._save(), self._stepper
        first, *rest = state_dict["param_groups"]
        ours = _checkpoint.encode(
            stepper.memory, self.solver, self._parameters(), self._get_settings()
        )
        return {**state_dict, "param_groups": [{**_checkpoint.without_ours(first), **ours}, *rest]}

    def _load(self, state_dict: dict[str, Any]) -> None:
        stepper, solver = self._stepper, self._stepper.planner.options.solver
        if not state_dict.get("param_groups"):
            raise ValueError("This is not an optimizer's state: pass what opt.state_dict() gave.")
        first, *rest = state_dict["param_groups"]
        # Decoded first, so that a state that we refuse leaves the inner optimizer as it was.
        memory, settings = _checkpoint.decode(first, self._get_settings(), self._parameters())
        first = {**_checkpoint.without_ours(first), **_checkpoint.placeholders(solver)}
        super()._load({**state_dict, "param_groups": [first, *rest]})
        stepper.planner.options, stepper.jacobian.solve_on = settings
        stepper.resume(memory)


def _check_direct_step(stepper_reference: ref[Stepper], *_: object) -> None:
    if (stepper := stepper_reference()) is not None:
        stepper.check_direct_step()


def _check_no_options(wrapper: object) -> None:
    for name in vars(wrapper):
        if name != "scaler" and isinstance(vars(MSOO).get(name), property):
            raise AttributeError(
                f"{name} was assigned to Accelerate's wrapper of the optimizer, which does not "
                f"pass it on. Assign it to the unprepared MSOO, or to trainer.msoo.{name}."
            )
