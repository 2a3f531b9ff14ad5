"""MSOO in the Transformers Trainer, and in trainers that are built on it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from .._gradients import parse
from .._interop._unsupported import NO_DEEPSPEED
from .._optimizer import MSOO
from .._reporting._report import Report
from ._evaluation import EvaluationLosses
from ._logging import losses_and_weights
from ._trainer_losses import Choice, averaged_over, call_scalable, with_losses, without_losses

if TYPE_CHECKING:
    from transformers import Trainer as _Trainer
else:
    _Trainer = object

__all__ = ["MSOOMixin"]

_ONE_LOSS = (
    "The Trainer has one loss, and MSOO needs its terms. Return a dict of them from compute_loss, "
    'from compute_loss_func, from a sentence-transformers loss or under the model\'s "loss" key. '
    "Or pick them from the model's outputs, with msoo_losses=[names] or a function."
)
_NO_COUNT = (
    "A loss was divided by None. If that is num_items_in_batch, MSOOMixin withholds it and takes "
    "losses to be means. If all of yours are divided by it, set loss_is_scaled_for_ga = True in "
    "the trainer's class."
)


class MSOOMixin(_Trainer):
    """Makes a Trainer train with MSOO: ``class MyTrainer(MSOOMixin, Trainer)``.

    It wraps the optimizer that the Trainer builds or is given, and logs ``loss/NAME`` and
    ``weight/NAME``, as means since the last log. Evaluation logs the plain sum as ``eval_loss`` and
    each loss as ``eval_NAME_loss``, so ``metric_for_best_model="NAME_loss"`` selects the
    checkpoint where that loss is lowest. A name that ends in ``_loss`` gets no second suffix.

    Wherever the Trainer expects the loss, give it a dict of losses. To add to the model's
    dict, return ``{**super().compute_loss(model, inputs), "extra": extra}`` from
    ``compute_loss``.

    Schedulers, ``model_init``, ``predict``, ``compute_metrics``, ``auto_find_batch_size`` and
    ``DataParallel`` work as usual. In a callback, assign options to ``trainer.msoo``: the
    ``optimizer`` that it is given is Accelerate's wrapper.

    Args:
        msoo_losses: For a model whose ``loss`` is a sum already: the names of the outputs that
            are its terms, or a function from the outputs to a dict of losses. The model's own
            ``loss`` is then ignored, with its coefficients.
        msoo_options: Keywords for :class:`MSOO`, such as ``{"normalize": "auto"}``.

    Means over a micro-batch:
        Left to itself, the Trainer does not divide by the number of micro-batches if the model's
        ``forward`` takes ``**kwargs``, as most pretrained ones do. It passes
        ``num_items_in_batch``, and expects the loss to be divided by that. Few auxiliary losses
        are, so the mixin withholds the number, and every loss is a mean over its micro-batch. A
        language model's micro-batches then count equally, however many tokens they have.

        If all your losses are sums divided by ``num_items_in_batch``, set
        ``loss_is_scaled_for_ga = True`` in the trainer's class. Where a class sets that attribute,
        or there is a ``compute_loss_func``, the Trainer's own rules hold: a ``compute_loss_func``
        must do its own dividing.

    A loss for each data set:
        With a dict of data sets and a dict of losses, sentence-transformers computes one loss a
        batch. Name it, and let each step see them all: pass
        ``multi_dataset_batch_sampler="round_robin"``, and the number of data sets as
        ``gradient_accumulation_steps``.

        ```py
        class ByDataSet(MSOOMixin, SentenceTransformerTrainer):
            def compute_loss(self, model, inputs, return_outputs=False, **_):
                name = inputs["dataset_name"]
                losses = {**dict.fromkeys(self.loss), name: super().compute_loss(model, inputs)}
                return (losses, {}) if return_outputs else losses
        ```
    """

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        behind = cls.__mro__[cls.__mro__.index(MSOOMixin) + 1 :]
        if hasattr(cls, "train") and not any(hasattr(base, "train") for base in behind):
            raise TypeError(
                "MSOOMixin does nothing behind the Trainer. Put it first: "
                f"class {cls.__name__}(MSOOMixin, Trainer)."
            )

    def __init__(
        self,
        *arguments: Any,
        msoo_losses: Choice = None,
        msoo_options: Mapping[str, Any] | None = None,
        **keywords: Any,
    ) -> None:
        super().__init__(*arguments, **keywords)
        optim = self.args.optim.value
        if self.is_deepspeed_enabled:
            raise ValueError(NO_DEEPSPEED)
        if "lomo" in optim or "layerwise" in optim:
            raise ValueError(
                f"optim={optim!r} uses up the gradients during the backward pass, before MSOO can "
                "weigh them. Train without it."
            )
        self._msoo_losses = [msoo_losses] if isinstance(msoo_losses, str) else msoo_losses
        self._msoo_options = dict(msoo_options or {})
        self._msoo_built: MSOO | None = None
        self._msoo_hook: RemovableHandle | None = None
        self._msoo_report: Report | None = None
        self._msoo_unlogged: dict[str, list[float]] = defaultdict(list)
        self._msoo_components: Mapping[str, Tensor] | None = None
        self._msoo_evaluation: EvaluationLosses | None = None

        # On the instance, to stand in front of a subclass's own, which may never call super().
        self.create_optimizer, self.compute_loss = self._create_msoo, self._compute_combined_loss
        if (function := getattr(self, "compute_loss_func", None)) is not None:
            self.compute_loss_func = partial(call_scalable, function)
        elif getattr(self, "loss_is_scaled_for_ga", None) is None:
            # Or the Trainer takes any model with **kwargs to divide all its losses by the number of
            # labels in the whole step, though most losses are means.
            self.model_accepts_loss_kwargs = False

    @property
    def msoo(self) -> MSOO:
        """The MSOO, once training has begun. Read its report here, and assign its options."""
        if (opt := _find_msoo(self.optimizer)) is None:
            raise AttributeError(
                "There is no MSOO until train() has called create_optimizer(). Pass options as "
                "msoo_options={...}, and change them from a callback."
            )
        return opt

    def log(self, logs: dict[str, float], *arguments: Any, **keywords: Any) -> None:
        """Add each loss and weight to the training logs, as its mean since the last."""
        if "loss" in logs:
            logs.update({key: fmean(numbers) for key, numbers in self._msoo_unlogged.items()})
            self._msoo_unlogged.clear()
        super().log(logs, *arguments, **keywords)

    def evaluation_loop(self, dataloader: Any, *arguments: Any, **keywords: Any) -> Any:
        """Add each loss's mean over the examples to the metrics."""
        batch_size = self.args.eval_batch_size
        self._msoo_evaluation = losses = EvaluationLosses(self.accelerator, batch_size)
        try:
            output = super().evaluation_loop(dataloader, *arguments, **keywords)
        finally:
            self._msoo_evaluation = None
        prefix = arguments[3] if len(arguments) > 3 else keywords.get("metric_key_prefix", "eval")
        for name, mean in losses.compute_means().items():
            # The Trainer minimizes a metric by default only if its name ends in "loss".
            output.metrics.setdefault(f"{prefix}_{name.removesuffix('_loss')}_loss", mean)
        return output

    def track_loss_components(self, loss: dict[str, Tensor]) -> None:
        """Keep the dict of losses that sentence-transformers' trainer is about to sum."""
        self._msoo_components = loss
        super().track_loss_components(loss)

    def _of_the_class(self, method: str) -> Callable[..., Any]:
        return partial(getattr(type(self), method), self)

    def _create_msoo(self, *arguments: Any, **keywords: Any) -> Any:
        """Each run calls this, and so does each new try of ``auto_find_batch_size``."""
        created = self._of_the_class("create_optimizer")(*arguments, **keywords)
        if self.optimizer is None:
            self.optimizer: Any = created
        if (opt := _find_msoo(self.optimizer)) is None:
            self.optimizer = self._msoo_built = opt = MSOO(self.optimizer, **self._msoo_options)
        elif self._msoo_options and opt is not self._msoo_built:
            raise ValueError(
                "The Trainer's optimizer is an MSOO already, so msoo_options would be ignored. "
                "Pass the options to that MSOO, or give the Trainer a plain optimizer."
            )
        opt.zero_grad()  # The Trainer clears only .grad, and not a failed try's micro-batches.
        if self._msoo_hook is not None:
            self._msoo_hook.remove()
        self._msoo_hook = opt.register_step_pre_hook(self._before_update)
        self._msoo_report = opt.report
        self._msoo_unlogged.clear()
        return self.optimizer

    def _compute_combined_loss(self, model: nn.Module, *arguments: Any, **keywords: Any) -> Any:
        hook = model.register_forward_hook(lambda _, __, out: with_losses(out, self._msoo_losses))
        try:
            result = self._of_the_class("compute_loss")(model, *arguments, **keywords)
        except TypeError as error:
            if re.search(r"for /=?: '\w+' and 'NoneType'", str(error)):
                raise TypeError(_NO_COUNT) from error
            raise
        finally:
            hook.remove()
            components, self._msoo_components = self._msoo_components, None
        if isinstance(result, tuple) and len(result) == 2 and _wants_outputs(arguments, keywords):
            return self._combine(result[0], components), without_losses(result[1])
        return self._combine(result, components)

    def _combine(self, losses: Any, components: Mapping[str, Tensor] | None) -> Any:
        training = torch.is_grad_enabled() and (self.is_in_train or _find_msoo(self.optimizer))
        if training and not isinstance(losses, Mapping):
            losses = _terms_of(losses, components)
        terms = losses if isinstance(losses, Mapping) else components
        if terms is not None and self._msoo_evaluation is not None:
            self._msoo_evaluation.add_batch(averaged_over(self.args.n_gpu, terms))
        if not isinstance(losses, Mapping):
            return losses
        losses = averaged_over(self.args.n_gpu, losses)
        if not training:
            return parse(losses).values.sum()
        self.msoo.scaler = self.accelerator.scaler
        return self.msoo.combine(losses, last=self.accelerator.sync_gradients)

    def _before_update(self, *_: object) -> None:
        opt = self.msoo
        if opt.report is not None and opt.report is not self._msoo_report:
            self._msoo_report = opt.report
            for key, number in losses_and_weights(opt.report).items():
                self._msoo_unlogged[key].append(number)
        elif opt._has_gradient():
            raise RuntimeError(
                "training_step backpropagated a loss that MSOO never saw. Return a dict of the "
                "losses from compute_loss, and backpropagate what self.compute_loss(...) returns."
            )


def _find_msoo(optimizer: Any) -> MSOO | None:
    while optimizer is not None and not isinstance(optimizer, MSOO):
        optimizer = getattr(optimizer, "optimizer", None)  # Accelerate wraps it.
    return optimizer


def _wants_outputs(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    return bool(arguments[1] if len(arguments) > 1 else keywords.get("return_outputs"))


def _terms_of(total: Any, components: Mapping[str, Tensor] | None) -> Mapping[str, Tensor]:
    if components is None or not isinstance(total, Tensor):
        raise TypeError(_ONE_LOSS)
    theirs = torch.stack([loss.detach() for loss in components.values()]).sum()
    if not torch.isclose(total.detach().to(theirs), theirs, atol=0, equal_nan=True).all():
        raise ValueError(
            f"compute_loss returned something other than the sum of {list(components)}, and the "
            "difference would be lost. Make each change inside the loss that returns that dict."
        )
    return components
