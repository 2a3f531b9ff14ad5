"""``normalize="auto"`` trains a real VAE and a real PPO as well as the plain sum does."""

import pytest

pytest.importorskip("gymnasium")

from benchmarks.study import beyond, regulariser_job
from benchmarks.study.regularisers import TRAININGS, WORKLOADS


def trained(title, *names):
    return [
        regulariser_job.run(None, WORKLOADS[title] | {"training": TRAININGS[n]}, 0) for n in names
    ]


def test_a_vae_keeps_its_code_under_a_warm_up():
    plain, auto = trained("VAE, KL warm-up", beyond.PLAIN, beyond.AUTO)
    assert auto["score"] < 1.02 * plain["score"]
    assert auto["penalty"] > 0.5 * plain["penalty"] > 1
    assert auto["warned"]


@pytest.mark.slow
def test_ppo_learns_cartpole_in_spite_of_its_entropy_bonus():
    plain, auto, whole = trained("PPO, CartPole", beyond.PLAIN, beyond.AUTO, beyond.NORMALISED)
    assert auto["score"] > 0.7 * plain["score"] > 3 * whole["score"]
    assert auto["warned"]
