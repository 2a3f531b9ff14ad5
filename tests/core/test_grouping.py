"""``group_losses`` on the dict that a real DETR returns."""

import pytest
import torch

from gradcombine import MSOO, group_losses
from tests.core.models import count_passes, flat_grad

GROUPS = {"class": "loss_ce*", "box": "loss_bbox*", "overlap": "loss_giou*"}


def test_detrs_24_entries_take_three_passes_and_add_up_to_its_own_loss():
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    backbone = ResNetConfig(
        embedding_size=8, hidden_sizes=[8], depths=[1], layer_type="basic", out_features=["stage1"]
    )
    sizes = {
        f"{side}coder_{name}": 2 for side in ("en", "de") for name in ("ffn_dim", "attention_heads")
    }
    config = DetrConfig(
        backbone_config=backbone,
        d_model=32,
        encoder_layers=1,
        num_queries=4,
        auxiliary_loss=True,
        **sizes,
    )
    model = DetrForObjectDetection(config)
    params = [param for param in model.parameters() if param.requires_grad]
    labels = [{"class_labels": torch.tensor([1]), "boxes": torch.tensor([[0.5, 0.5, 0.2, 0.3]])}]
    output = model(torch.randn(1, 3, 32, 32), labels=labels)
    weights = {
        "loss_bbox*": config.bbox_loss_coefficient,
        "loss_giou*": config.giou_loss_coefficient,
    }
    losses = group_losses(output.loss_dict, GROUPS, weights=weights)
    output.loss.backward(retain_graph=True)
    expected, passes = flat_grad(params), count_passes(model.model.input_projection.weight)
    model.zero_grad()
    MSOO(torch.optim.SGD(params), lambda gramian: [1] * len(gramian), 0).backward(losses)
    assert (len(output.loss_dict), len(passes)) == (24, 3)
    torch.testing.assert_close(flat_grad(params), expected, atol=1e-4, rtol=1e-4)


def test_the_first_pattern_and_an_exact_weight_win_and_an_empty_group_is_none():
    x = torch.ones((), requires_grad=True)
    entries = {"a": x, "a_0": x, "b[0]": x, "c": x, "aux": x, "late": None, "count": 3}
    groups = {"a": ["a", "a_?"], "b": "b[0]", "late": "late*", "rest": "*"}
    weights = {"a*": 2, "a_0": 10, "late_0": 4}
    losses = group_losses(entries, groups, weights=weights, drop=["aux", "count"])
    found = {name: None if loss is None else loss.item() for name, loss in losses.items()}
    assert found == {"a": 12, "b": 1, "late": None, "rest": 1}


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        ({"box": "box"}, {}, "'box_0' has a gradient and matches no group"),
        ({"all": "*"}, {}, "'count' of the group 'all' is a int.*drop"),
        ({"box": "box*"}, {"weights": {"bbox*": 5}}, "matches no entry"),
        (["box*"], {}, "a dict of patterns"),
    ],
)
def test_nothing_is_lost_to_a_slip(groups, options, message):
    x = torch.ones((), requires_grad=True)
    with pytest.raises((TypeError, ValueError), match=message):
        group_losses({"box": x, "box_0": x, "count": 3}, groups, **options)


@pytest.mark.parametrize("container", [list, tuple])
def test_a_list_of_per_level_losses_is_summed(container):
    x = torch.ones((), requires_grad=True)
    entries = {"rpn": container([x**2, None, 2 * x**2]), "box": x, "empty": container()}
    losses = group_losses(entries, {"rpn": "rpn", "rest": "*"}, weights={"rpn": 5})
    assert torch.autograd.grad(losses["rpn"], x)[0] == 5 * 6
    assert losses["rest"] == 1


@pytest.mark.parametrize("wrap", [lambda x: [x], lambda x: ([x],), lambda x: {"level": x}])
def test_a_container_of_losses_that_matches_no_group_is_refused(wrap):
    x = torch.ones((), requires_grad=True)
    with pytest.raises(ValueError, match="'rpn' has a gradient and matches no group"):
        group_losses({"rpn": wrap(x), "box": x}, {"box": "box"})
