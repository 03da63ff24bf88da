"""The stem that reads only some patches, against timm's own ViT and drawn pictures."""

import pytest
import timm
import torch

from retigrade.nn.pytsord.spots import spottiness

SIDE, PATCH = 96, 16


def build(**options):
    torch.manual_seed(0)
    options |= {"stem": "vit_tiny_patch16_224", "stem_depth": 2, "img_size": SIDE}
    return timm.create_model("pytsord", **options).eval()


def with_spot(image, row, column, radius, level):
    y, x = torch.meshgrid(torch.arange(SIDE), torch.arange(SIDE), indexing="ij")
    squared = (y - PATCH * (row + 0.5)) ** 2 + (x - PATCH * (column + 0.5)) ** 2
    return image + level * torch.exp(-squared / (2 * radius**2))


@pytest.mark.parametrize("level", [-0.3, 0.3], ids=["dark", "bright"])
@pytest.mark.parametrize("radius", [0.8, 1.5, 3])
def test_a_faint_spot_outranks_a_strong_vessel_and_a_shadow_s_edge(radius, level):
    image = torch.zeros(1, 3, SIDE, SIDE)
    image[..., 20:23] = -1
    image[..., 88:] = -2
    scores = spottiness(with_spot(image, 4, 3, radius, level), PATCH)[0, 0]
    assert divmod(int(scores.argmax()), SIDE // PATCH) == (4, 3)


def test_a_spot_outside_the_mask_does_not_count():
    image = with_spot(with_spot(torch.zeros(1, 3, SIDE, SIDE), 0, 0, 1, 2), 3, 2, 1, 0.2)
    mask = torch.ones(1, 1, SIDE, SIDE)
    mask[..., :PATCH, :] = 0
    assert [int(spottiness(image, PATCH, each).argmax()) for each in (None, mask)] == [0, 20]


def test_with_every_patch_read_it_is_timm_s_transformer():
    whole, sparse = build(), build(patch_share=0.999)
    sparse.load_state_dict(whole.state_dict())
    image = torch.randn(2, 3, SIDE, SIDE)
    torch.testing.assert_close(sparse(image), whole(image), atol=1e-4, rtol=1e-4)


def test_tokens_return_to_their_places_and_unread_patches_say_nothing():
    places = [(0, 5), (2, 1), (5, 3)]
    image = torch.zeros(1, 3, SIDE, SIDE)
    for number, place in enumerate(places, start=1):
        image = with_spot(image, *place, 1, number)
    network = build(patch_share=len(places) / 36)
    micro = network.micro_tokens(image, None)[0]
    unusual = (micro - micro.mean(dim=(1, 2), keepdim=True)).abs().amax(dim=0) > 1e-4
    assert list(map(tuple, unusual.nonzero().tolist())) == places
    torch.testing.assert_close(network(with_spot(image, 3, 3, 1, 0.5)), network(image))
    fourth = with_spot(image, 3, 3, 1, 1)  # as strong as the weakest of the three
    clear, tied = network.stem.margins(torch.cat([image, fourth]), None)
    assert clear > 0.1 > 1e-4 > tied
    beside_another = network(torch.cat([image, torch.randn_like(image)]))
    torch.testing.assert_close(beside_another[:1], network(image), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(
    ("stem", "share"), [(None, 0.5), ("resnet10t", 0.5), ("vit_tiny_patch16_224", 0.0)]
)
def test_a_share_needs_a_transformer_and_some_patches(stem, share):
    with pytest.raises(ValueError, match="patch_share"):
        timm.create_model("pytsord", stem=stem, patch_share=share)
