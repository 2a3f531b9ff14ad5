"""What a search leaves is an ordinary run."""

import gc

import pytest
import torch
from tqdm import tqdm

from gradcombine import Search
from tests.search.runs import STEPS, Pulls, Training, assert_same_state, kept


@pytest.mark.parametrize(
    "options",
    [{}, {"solver": "pcgrad", "refresh": 7}, {"normalize": "auto", "exempt": "biased"}],
    ids=str,
)
def test_the_kept_run_is_a_plain_loop_with_the_kept_weights(options, device):
    training = Training(device, **options)
    search, state = training.run(), training.state()
    assert kept(search)[-1]["weights"] != search.rows()[0]["weights"]
    assert training.opt.report.step == search.step == STEPS
    assert training.opt.priorities == kept(search)[-1]["weights"]

    plain = Training(device, **options).replay(search)
    assert_same_state(state, plain.state())
    assert kept(search)[-1]["score"] == plain.score().item()


@pytest.mark.filterwarnings("ignore:Detected call of")
def test_with_fixed_weights_it_is_torchs_own_loop_on_the_weighted_sum():
    training = Training(solver="sum", lam=0)
    search, plain = training.run(), Training()
    for row in kept(search):
        for step in range(row["start"], row["stop"]):
            losses = plain.losses(plain.batches[step % 7])
            sum(row["weights"][name] * loss for name, loss in losses.items()).backward()
            plain.opt.inner.step()
            plain.opt.inner.zero_grad()
            plain.scheduler.step()
    # The first layer's bias has no gradient but rounding, which Adam magnifies.
    for layer in (0, -1):
        torch.testing.assert_close(
            training.model[layer].weight, plain.model[layer].weight, rtol=0, atol=1e-4
        )


def test_fixed_weights_take_one_pass_a_step_and_one_more_a_round():
    pulls, passes = Pulls(), []
    pulls.x.register_hook(lambda gradient: passes.append(1))
    pulls.run(pulls.search(steps=60))
    assert len(passes) == 3 * 60 + 3 + 1


@pytest.mark.filterwarnings("ignore:Detected call of")
def test_a_scaler_is_rewound_and_its_overflows_lose_no_branch(device):
    def make():
        scaler = torch.amp.GradScaler(device.type, init_scale=2.0**20, growth_interval=9)
        training = Training(device, scaler=scaler)
        training.losses = torch.autocast(device.type, torch.float16)(training.losses)
        return training

    training = make()
    search, state = training.run(), training.state()
    plain = make().replay(search)
    assert not any(row["diverged"] for row in search.rows())
    assert 0 < training.opt.report.step < STEPS
    assert training.opt.scaler.state_dict() == plain.opt.scaler.state_dict()
    assert_same_state(state, plain.state())


@pytest.mark.parametrize(
    ("how", "leave_at"), [("break", 5), ("break", 119), ("bar", 70), ("exception", 70)]
)
def test_leaving_goes_back_to_the_last_whole_round(how, leave_at):
    training = Training()
    search = training.search()
    loop = search(training.batches)
    loop = tqdm(loop, disable=False) if "bar" in how else loop
    try:
        for count, batch in enumerate(loop):
            training.step(batch)
            if count == leave_at:
                if how == "exception":
                    raise KeyboardInterrupt
                break
    except KeyboardInterrupt:
        pass
    state = training.state()
    assert search.step == 20 * (leave_at // 60)
    assert_same_state(state, Training().replay(search).state())
    with pytest.raises(FloatingPointError):
        training.opt.step(training.losses(training.x * torch.nan))


def test_it_holds_a_round_of_batches_two_states_and_a_mean():
    size, pulls = 12_347, Pulls()
    big = torch.zeros(size, requires_grad=True)
    pulls.opt.add_param_group({"params": [big], "momentum": 0.5})

    def count(numel):
        tensors = [o for o in gc.get_objects() if type(o) is torch.Tensor and o.numel() == numel]
        return len({tensor.data_ptr() for tensor in tensors})

    def score():
        if search.step == 39:
            held.append((count(size), count(size + 1)))
        return pulls.error()

    held, search = [], Search(pulls.opt, score, steps=40, restore=[pulls.x, big])
    for _ in search(torch.zeros(size + 1) for _ in range(60)):
        first, second = pulls.losses()
        pulls.opt.step([first + big.sum() / size**2, second])
    # A state is the parameter and its momentum. The loop and the feed each hold a last batch.
    assert max(held) == (2 + 2 * 2 + 1, 20 + 2)
    assert count(size) == 2
