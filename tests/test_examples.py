"""The examples, run as a user runs them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
pytestmark = pytest.mark.slow


def run(folder, *command, **variables):
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": "", **variables}
    done = subprocess.run(
        [sys.executable, *command],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=900,  # A hang must fail this test, and not stall the suite.
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def numbers(pattern, text):
    return [float(number) for number in re.findall(pattern, text)]


def test_multitask(tmp_path):
    printed = run(tmp_path, EXAMPLES / "multitask.py", "--steps", "400")
    left, right = numbers(r"Test accuracy, \w+: (.*)", printed)
    assert min(left, right) > 0.7
    assert (tmp_path / "out" / "multitask" / "history.png").is_file()


def test_pinn(tmp_path):
    _, ours = numbers(r"Relative error, .*: (.*)", run(tmp_path, EXAMPLES / "pinn.py"))
    assert ours < 0.1


def test_deepxde_pinn(tmp_path):
    script = EXAMPLES / "deepxde_pinn.py"
    printed = run(tmp_path, script, HOME=str(tmp_path), DDE_BACKEND="pytorch")
    plain, ours = numbers(r"Relative error, .*: (.*)", printed)
    assert ours < min(0.05, plain / 3)


def test_search(tmp_path):
    plain, ours = numbers(r"Relative error, .*: (.*)", run(tmp_path, EXAMPLES / "search.py"))
    assert ours < min(0.05, plain / 3)
    assert (tmp_path / "out" / "search" / "search.png").is_file()


def test_transformer_on_a_tiny_local_model(tmp_path):
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "soviet", "tonight", "program", "jobs"]
    vocabulary = {word: number for number, word in enumerate(words)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(tmp_path / "tiny")
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(words), intermediate_size=32, **sizes)
    transformers.BertModel(config).save_pretrained(tmp_path / "tiny")
    printed = run(tmp_path, EXAMPLES / "transformer.py", "--model", "tiny")
    before, after = numbers(r"([\d.]+) (?:before|after)", printed)
    assert after < before


def test_torchrun_gives_one_process_its_result_under_ddp_and_fsdp(tmp_path):
    def report(ranks, *flags):
        launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
        script = ["--nproc-per-node", str(ranks), EXAMPLES / "distributed.py", *flags]
        return numbers(r"\d+\.\d+", run(tmp_path, *launch, *script).partition("Step 100")[2])

    alone = report(1)
    assert len(alone) >= 12
    assert report(2) == pytest.approx(alone, rel=2e-3)
    assert report(2, "--fsdp") == pytest.approx(alone, rel=2e-3)
