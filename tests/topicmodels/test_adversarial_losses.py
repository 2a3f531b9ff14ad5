"""The losses of the adversarial models equal their formulas, and the trainer keeps their order."""

import copy

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from tests.topicmodels.small_models import (
    ADVERSARIAL,
    RANDOM,
    X,
    assert_same_losses,
    exact,
    small,
    whole_batch,
)
from topicmodels import topic_proportions, train
from topicmodels._models import _adversarial
from topicmodels._models._adversarial import block, gap

TFIDF = X * (((1 + 9) / (1 + (X > 0).sum(dim=0).double())).log() + 1).float()
DOCUMENTS = TFIDF / TFIDF.sum(dim=1, keepdim=True)
CYCLE = ["word_adversarial", "topic_adversarial", "topic_cycle", "word_cycle"]
CONTRAST = ["self_contrast", "discriminative_contrast"]


def run(network, rows):
    first, norm, _, last = network[:4]
    hidden = first(rows)
    hidden = (hidden - hidden.mean(dim=0)) / (hidden.var(dim=0, correction=0) + 1e-5).sqrt()
    return last(F.leaky_relu(hidden * norm.weight + norm.bias, 0.1))


def G(model, theta):
    return run(model._generator, theta).softmax(dim=1)


def E(model, documents):
    return run(model._encoder, documents).softmax(dim=1)


def judged(critic, real, generated):
    real_scores, generated_scores = run(critic, torch.cat([real, generated])).chunk(2)
    return real_scores.mean() - generated_scores.mean()


def by_magnitude(gap):
    return gap if gap > 0 else gap - 2 * gap.item()


def dirichlet(k):
    return torch.distributions.Dirichlet(torch.full((k,), 1 / k, dtype=torch.float64)).sample((9,))


def test_a_critics_gap_has_a_gradient():
    critic, real = block(5, 6, 1).double(), torch.rand(9, 5).double()
    shift = torch.rand(5).double().requires_grad_()
    apart = critic(real).mean() - critic(real + shift).mean()
    assert torch.autograd.grad(apart, shift)[0].norm() < 1e-12
    assert torch.autograd.grad(gap(critic, real, real + shift), shift)[0].norm() > 1e-3


@pytest.mark.parametrize("name", ADVERSARIAL)
def test_the_critics_learn_to_widen_their_gap(name):
    model = exact(name)
    batch, adam = whole_batch(model), torch.optim.Adam(model.critics.parameters(), 0.02)
    for _ in range(40):
        adam.zero_grad()
        model._critic_loss(batch).backward()
        adam.step()
    gaps = [loss for key, loss in model(batch).items() if key.endswith("adversarial")]
    assert min(gaps) > 0.02
    assert model._critic_loss(batch) < 0
    for loss in gaps:
        trained = [p for key, p in model.named_parameters() if not key.startswith("critics")]
        gradients = torch.autograd.grad(loss, trained, retain_graph=True, materialize_grads=True)
        assert max(gradient.norm() for gradient in gradients) > 1e-4


def test_atm():
    model = exact("atm", penalty_weight=3)
    critic, batch = model.critics["words"], whole_batch(model)

    def slow_generator():
        scores = critic(DOCUMENTS) - critic(G(model, dirichlet(4)))
        return {"adversarial": by_magnitude(scores.mean())}

    def slow_critic():
        generated = G(model, dirichlet(4)).detach()
        share = torch.rand(9, 1, dtype=torch.float64)
        between = (1 - share) * DOCUMENTS + share * generated
        slopes = (torch.where(critic[0](between) > 0, 1, 0.1) * critic[2].weight) @ critic[0].weight
        penalty = ((slopes.norm(dim=1) - 1) ** 2).mean()
        return {"critic": critic(generated).mean() - critic(DOCUMENTS).mean() + 3 * penalty}

    assert_same_losses(model, lambda: model(batch), slow_generator)
    assert_same_losses(model, lambda: {"critic": model._critic_loss(batch)}, slow_critic)


def test_atm_folds_in_the_mixture_that_made_a_document(monkeypatch):
    model = small("atm", RANDOM)
    beta, theta = (3 * torch.randn(4, 31)).softmax(dim=1), dirichlet(4).float()
    monkeypatch.setattr(model, "_topic_words", lambda: beta)
    found = topic_proportions(model, (40 * theta @ beta / model._idf).numpy())
    np.testing.assert_allclose(found, theta, atol=0.02)


def test_bat():
    model = exact("bat")

    def slow():
        theta = dirichlet(4)
        real = torch.cat([E(model, DOCUMENTS), DOCUMENTS], dim=1)
        generated = torch.cat([theta, G(model, theta)], dim=1)
        return {"adversarial": by_magnitude(judged(model.critics["pairs"], real, generated))}

    assert_same_losses(model, lambda: model(whole_batch(model)), slow)


def tomcat(model, theta, balanced=True):
    generated, encoded = G(model, theta), E(model, DOCUMENTS)
    adv_x = judged(model.critics["words"], DOCUMENTS, generated)
    adv_theta = judged(model.critics["topics"], theta, encoded)
    cyc_theta = (E(model, generated) - theta).norm(p=1, dim=1).mean()
    cyc_x = (G(model, encoded) - DOCUMENTS).norm(p=1, dim=1).mean()

    def size(loss, at):
        return torch.autograd.grad(loss, at, retain_graph=True)[0].norm().item()

    first = 2 * (size(adv_x, generated) / size(cyc_theta, generated) if balanced else 1)
    second = 0.2 * (size(adv_theta, encoded) / size(cyc_x, encoded) if balanced else 1)
    losses = by_magnitude(adv_x), by_magnitude(adv_theta), first * cyc_theta, second * cyc_x
    return dict(zip(CYCLE, losses, strict=True))


@pytest.mark.parametrize("balanced", [True, False])
def test_tomcat(balanced):
    model = exact("tomcat", balance_cycles=balanced)
    batch = whole_batch(model)
    assert_same_losses(model, lambda: model(batch), lambda: tomcat(model, dirichlet(4), balanced))

    def slow_critics():
        theta = dirichlet(4)
        adv_x = judged(model.critics["words"], DOCUMENTS, G(model, theta).detach())
        adv_theta = judged(model.critics["topics"], theta, E(model, DOCUMENTS).detach())
        return {"critics": -adv_x - adv_theta}

    assert_same_losses(model, lambda: {"critics": model._critic_loss(batch)}, slow_critics)
    with torch.no_grad():
        assert list(model(batch)) == CYCLE


@pytest.mark.parametrize("name", ADVERSARIAL)
def test_a_negative_gap_does_not_stop_a_solver_that_takes_logarithms(name, monkeypatch):
    monkeypatch.setattr(_adversarial, "gap", lambda *rows: gap(*rows) - 100)
    losses = train(small(name, RANDOM), RANDOM, solver="famo", epochs=1).losses
    assert max(curve[0] for curve in losses.values()) == pytest.approx(100, abs=1)


def contrasts(generated, twins, tau):
    """Equations 5–9 of NTM-ACL, term by term."""

    def sim(a, b):
        return (a @ b / (a.norm() * b.norm() * tau)).exp()

    n, own, apart = len(generated), 0, 0
    for i in range(n):
        others = [rows[j] for rows in (generated, twins) for j in range(n) if j != i]
        for r, positive in [(generated[i], twins[i]), (twins[i], generated[i])]:
            own -= (sim(r, positive) / (sim(r, positive) + sum(sim(r, q) for q in others))).log()
        real = [DOCUMENTS[j] for j in range(n) if j != i]
        total = sum(sim(DOCUMENTS[i], u) for u in [*real, *generated, *twins])
        apart -= sum((sim(DOCUMENTS[i], x) / total).log() for x in real) / (n - 1)
    return own / (2 * n), apart / n


@pytest.mark.parametrize(
    ("augmentation", "n_replaced"), [("rmr", None), ("zero", 5), ("noise", None)]
)
def test_ntm_acl(augmentation, n_replaced):
    options = {"self_weight": 2, "discriminative_weight": 3, "temperature": 0.3}
    model = exact("ntm-acl", 9, augmentation=augmentation, n_replaced=n_replaced, **options)

    def slow():
        theta = dirichlet(9)
        recovered, twins = E(model, G(model, theta)).detach(), theta.clone()
        if augmentation == "noise":
            twins += 0.1 * torch.randn_like(theta)
        else:
            for row in range(9):
                smallest = recovered[row].argsort()[: n_replaced or 9 // 4]
                twins[row, smallest] = recovered[row, smallest] if augmentation == "rmr" else 0
        own, apart = contrasts(G(model, theta), G(model, twins), 0.3)
        return tomcat(model, theta) | dict(zip(CONTRAST, [2 * own, 3 * apart], strict=True))

    assert_same_losses(model, lambda: model(whole_batch(model)), slow)


@pytest.mark.parametrize(
    ("options", "gone"),
    [
        ({"discriminative_weight": 0}, ["discriminative_contrast"]),
        ({"self_weight": 0}, ["self_contrast"]),
        ({"word_adversarial": False}, ["word_adversarial"]),
        ({"topic_cycle_weight": 0, "word_cycle_weight": 0}, ["topic_cycle", "word_cycle"]),
    ],
)
def test_an_ablation_removes_its_losses_and_changes_no_other(options, gone):
    def losses(**options):
        torch.manual_seed(0)
        model = exact("ntm-acl", **options)
        return model(whole_batch(model))

    assert_close(losses(**options), {k: v for k, v in losses().items() if k not in gone})


def test_ntm_acl_without_contrasts_is_tomcat_under_msoo_too():
    models = (
        small("tomcat", RANDOM),
        small("ntm-acl", RANDOM, self_weight=0, discriminative_weight=0),
    )
    for model in models:
        train(model, RANDOM, epochs=2)
    assert_close(models[0].state_dict(), models[1].state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("strategy", "with_ca", "with_cl"),
    [
        ("joint", range(150), range(150)),
        ("cl-ca", range(50, 150), range(50)),
        ("ca-cl", range(50), range(50, 150)),
        ("cl-both", range(50, 150), range(150)),
        ("cl-both-ca", range(50, 150), range(100)),
        ("alternate", [e for e in range(150) if e % 6 < 5], range(5, 150, 6)),
    ],
)
def test_strategies_follow_the_papers_epochs(strategy, with_ca, with_cl):
    model = exact("ntm-acl", strategy=strategy)
    for epoch in (0, 4, 5, 6, 49, 50, 99, 100, 149):
        batch = whole_batch(model, epoch=epoch, step=7 * epoch + 6 * (epoch % 2), n_steps=7 * 150)
        losses = model(batch)
        expected = CYCLE * (epoch in with_ca) + CONTRAST * (epoch in with_cl)
        assert list(losses) == CYCLE + CONTRAST
        assert [name for name, loss in losses.items() if loss is not None] == expected


@pytest.mark.parametrize("solver", [None, "fairgrad"])
def test_a_contrastive_phase_trains_the_generator_alone(solver):
    model, states = small("ntm-acl", RANDOM, strategy="ca-cl"), []

    def record(step):
        states.append(copy.deepcopy(dict(model.named_parameters())))

    training = train(model, RANDOM, solver=solver, epochs=3, on_step=record)
    moved = {key.split(".")[0] for key in states[0] if not states[0][key].equal(states[2][key])}
    assert moved == {"_generator"}
    assert np.isnan(training.weights["word_cycle"]).tolist() == [False, True, True]


def test_one_iteration_is_clipped_critic_steps_and_then_one_of_the_rest(monkeypatch):
    model, events = small("tomcat", RANDOM, critic_steps=3, clip=0.05), []
    step = torch.optim.Adam.step

    def spy(adam):
        before = copy.deepcopy(dict(model.named_parameters()))
        step(adam)
        moved = {k.split(".")[0] for k, p in model.named_parameters() if not p.equal(before[k])}
        events.append(moved)

    monkeypatch.setattr(torch.optim.Adam, "step", spy)
    train(model, RANDOM, epochs=2)
    assert events == 2 * (3 * [{"critics"}] + [{"_generator", "_encoder"}])
    assert max(p.abs().max().item() for p in model.critics.parameters()) == pytest.approx(0.05)


def test_only_documents_enter_the_encoders_running_statistics():
    model = exact("ntm-acl")
    twin = copy.deepcopy(model._encoder)
    model(whole_batch(model))
    twin(DOCUMENTS)
    assert_close(model._encoder[1].running_mean, twin[1].running_mean)
