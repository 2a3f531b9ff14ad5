"""Adopting MSOO changes at most five lines of a framework's script, which then trains with it."""

import subprocess
import sys

import pytest
import torch

from gradcombine import MSOO
from tests.loops.problem import CLIP, batches, build

pytest.importorskip("lightning")
accelerate = pytest.importorskip("accelerate")
pytest.importorskip("transformers")
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")

# A line with "-" is only in the plain script, and one with "+" only in the adopted one.
LIGHTNING = """
 import lightning as L
 import torch
+from gradcombine import MSOO
+from gradcombine.integrations.lightning import combine_losses
 from tests.loops.frameworks import micro_batches
 from tests.loops.problem import CLIP, build

 class Module(L.LightningModule):
     def __init__(self):
         super().__init__()
         self.net = build()

     def configure_optimizers(self):
-        return torch.optim.SGD(self.parameters(), lr=0.1)
+        return MSOO(torch.optim.SGD(self.parameters(), lr=0.1))

+    @combine_losses
     def training_step(self, batch, batch_idx):
         a, b = self.net(*batch).values()
-        return a + b
+        return {"a": a, "b": b}

 trainer = L.Trainer(
     accelerator="cpu", max_epochs=1, accumulate_grad_batches=2, gradient_clip_val=CLIP
 )
 trainer.fit(model := Module(), torch.utils.data.DataLoader(micro_batches(2), batch_size=None))
"""

SETTINGS = """
 from tests.loops.frameworks import examples
 from tests.loops.problem import CLIP, Net, build

 settings = TrainingArguments(
     "run", use_cpu=True, num_train_epochs=1, train_sampling_strategy="sequential",
     optim="sgd", learning_rate=0.1, lr_scheduler_type="constant", max_grad_norm=CLIP,
     per_device_train_batch_size=12, gradient_accumulation_steps=2, report_to="none",
 )
"""

TRAINER = f"""
 from transformers import Trainer, TrainingArguments
+from gradcombine.integrations.transformers import MSOOMixin
{SETTINGS}
 class Model(Net):
     def forward(self, x, labels):
         a, b = super().forward(x, labels).values()
-        return {{"loss": a + b}}
+        return {{"loss": {{"a": a, "b": b}}}}

+class MSOOTrainer(MSOOMixin, Trainer): ...
 model = build(Model)
-Trainer(model, settings, train_dataset=examples()).train()
+MSOOTrainer(model, settings, train_dataset=examples()).train()
"""

SUBCLASS = f"""
 from transformers import Trainer, TrainingArguments
+from gradcombine.integrations.transformers import MSOOMixin
{SETTINGS}
-class MyTrainer(Trainer):
+class MyTrainer(MSOOMixin, Trainer):
     def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
         outputs = model(**inputs)
-        loss = outputs["a"] + outputs["b"]
+        loss = {{"a": outputs["a"], "b": outputs["b"]}}
         return (loss, outputs) if return_outputs else loss

 model = build()
 MyTrainer(model, settings, train_dataset=examples()).train()
"""


def script(both, without):
    return [line[1:] for line in both.splitlines() if not line.startswith(without)]


def parameters_after(lines):
    accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
    exec("\n".join(lines), namespace := {"__name__": __name__})
    return list(namespace["model"].parameters())


def bare_loop(with_msoo):
    model = build()
    opt = torch.optim.SGD(model.parameters(), lr=0.1)
    opt = MSOO(opt) if with_msoo else opt
    for batch in batches():
        if with_msoo:
            opt.backward(model(*batch))
        else:
            sum(model(*batch).values()).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP)
        opt.step()
        opt.zero_grad()
    return list(model.parameters())


@pytest.mark.parametrize(
    "both", [LIGHTNING, TRAINER, SUBCLASS], ids=["Lightning", "Trainer", "subclass"]
)
def test_the_scripts_train_as_the_bare_loops_do(both, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plain, adopted = script(both, without="+"), script(both, without="-")

    summed, solved, close = bare_loop(False), bare_loop(True), {"rtol": 0, "atol": 1e-6}
    assert (
        max((a - b).abs().max() for a, b in zip(summed, solved, strict=True)) > 100 * close["atol"]
    )
    torch.testing.assert_close(parameters_after(plain), summed, **close)
    torch.testing.assert_close(parameters_after(adopted), solved, **close)


@pytest.mark.slow
def test_no_framework_is_imported():
    program = (
        "import sys, gradcombine.integrations.lightning, gradcombine.integrations.transformers\n"
        "print({'lightning', 'pytorch_lightning', 'transformers', 'accelerate'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"
