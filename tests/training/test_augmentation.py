"""The changes made on the network's device, against the CPU's functions and Pillow."""

import io
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter
from synthetic import draw_retina, save

from retigrade.datasets import Example
from retigrade.models import Preprocessing
from retigrade.retina import Crop, crop_retina, network_image
from retigrade.training import camera, load_recipe
from retigrade.training.augmentation import Pictures, augment_appearance, augment_geometry
from retigrade.training.batches import Batches
from retigrade.training.crops import cache_crop
from retigrade.training.recipe import Augmentation
from retigrade.training.samples import Sample
from retigrade.training.shards import Shard
from retigrade.training.views import draw_views, inputs_of

PLAIN = Preprocessing(size=64, mean=(0, 0, 0), std=(1, 1, 1), even_light=False, mask_softness=0.02)
UNCHANGED = {"exposure": 0, "contrast": 0, "colour": 0, "resample_share": 0}


def pictures_of(crop, count=1):
    planes = torch.from_numpy(np.dstack([crop.pixels, crop.inside])).permute(2, 0, 1)
    return Pictures.of(planes.expand(count, -1, -1, -1), None)


def generators(count):
    return [np.random.default_rng(seed) for seed in range(count)]


@pytest.fixture(scope="module")
def crop(demo):
    return crop_retina(demo, 128)


@pytest.fixture(scope="module")
def picture(crop):
    return torch.from_numpy(crop.pixels).permute(2, 0, 1) / 255


# The light is averaged over 64 x 64 cells. Where those do not divide the crop, PyTorch rounds them
# to whole pixels and OpenCV does not.
@pytest.mark.parametrize(
    ("size", "even_light", "tolerance"), [(518, False, 1e-6), (448, True, 1e-3), (518, True, 1e-2)]
)
def test_the_device_gives_the_network_the_image_of_grading(demo, size, even_light, tolerance):
    crop = crop_retina(demo, size)
    settings = {"size": size, "even_light": even_light, "mean": (0.5, 0.4, 0.3)}
    preprocessing = PLAIN.model_copy(update=settings)
    (image,) = inputs_of(pictures_of(crop), preprocessing).images
    np.testing.assert_allclose(image, network_image(crop, preprocessing), atol=tolerance)


@pytest.mark.parametrize("quality", [55, 90])
def test_compression_loses_what_pillow_s_jpeg_loses(crop, picture, quality):
    file = io.BytesIO()
    Image.fromarray(crop.pixels).save(file, "JPEG", quality=quality, subsampling="4:2:0")
    jpeg = torch.from_numpy(np.array(Image.open(file))).permute(2, 0, 1) / 255
    ours = camera.compress(picture, quality).clamp(0, 1)
    # Pillow also rounds to whole numbers at every stage.
    assert (ours - jpeg).abs().mean() < 1 / 255 < (picture - jpeg).abs().mean()


def test_blur_is_scipy_s_gaussian(picture):
    expected = gaussian_filter(picture.numpy(), (0, 2, 2), mode="mirror", truncate=3)
    np.testing.assert_allclose(camera.blur(picture, 2), expected, atol=1e-5)


def test_grain_has_its_deviation_and_the_channels_share_half_of_it():
    grain = camera.add_noise(torch.zeros(3, 256, 256), 0.1, np.random.default_rng(0)).flatten(1)
    torch.testing.assert_close(grain.cov(), 0.005 * (1 + torch.eye(3)), atol=2e-4, rtol=0)


def test_dust_is_small_and_dims_red_too_as_blood_does_not():
    dusty = torch.stack([camera.add_dust(torch.ones(3, 256, 256), rng) for rng in generators(8)])
    assert (dusty - 1).abs().median() < 1e-4
    red, green, _ = -dusty.log().transpose(0, 1)
    shadows = green > 0.05
    assert 0.75 <= (red[shadows] / green[shadows]).median() <= 1


def test_pixels_and_field_move_together_and_leave_no_dark_rim():
    inside = crop_retina(draw_retina(shape=(90, 128), radii=(60, 60)), 96).inside
    flat = pictures_of(Crop(np.full((96, 96, 3), 120, np.uint8) * inside[..., None], inside), 10)
    changes = {"warp_share": 1, "resample_share": 1, "blur_share": 0.5, "cut_share": 0.5}
    settings, rngs = Augmentation(**UNCHANGED | changes), generators(10)
    changed = augment_appearance(augment_geometry(flat, settings, 0.02, rngs), settings, rngs)
    assert (changed.inside != flat.inside).flatten(1).any(dim=1).all()
    expected = (changed.inside * 120 / 255).expand(-1, 3, -1, -1)
    torch.testing.assert_close(changed.for_network(PLAIN), expected, atol=1 / 255, rtol=0)


def test_saturation_keeps_the_grey_and_gamma_is_a_power_of_each_channel():
    colour = torch.tensor([0.6, 0.4, 0.2])
    flat = Pictures(colour.view(1, 3, 1, 1).expand(50, 3, 4, 4), torch.ones(50, 1, 4, 4), None)

    def colours(**setting):
        return augment_appearance(
            flat, Augmentation(**UNCHANGED, **setting), generators(50)
        ).pixels[..., 0, 0]

    saturated = colours(saturation=0.25)
    torch.testing.assert_close(saturated.mean(dim=1), torch.full((50,), 0.4))
    stretches, powers = (saturated[:, 0] - 0.4) / 0.2, colours(gamma=0.25).log() / colour.log()
    for factors in (stretches, powers):
        assert 0.75 <= factors.min() < 0.8
        assert 1.2 < factors.max() <= 1.25


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crops")
    photos = [save(folder / f"{i}.png", draw_retina(i, 1)) for i in range(4)]
    example = Example(Path(), 1, "a", 0)
    return [Sample(example, cache_crop(photo, 64, folder), 0, "train") for photo in photos]


def test_a_batch_is_the_same_on_any_number_of_threads(samples, monkeypatch):
    batches = Batches(samples, load_recipe(), PLAIN, with_priors=True, epoch=0)
    monkeypatch.setattr(torch, "get_num_threads", Mock(side_effect=[1, 4]))
    torch.testing.assert_close(batches[0][:4], batches[0][:4], atol=0, rtol=0)


def test_a_photograph_changes_in_the_same_way_in_any_shard(samples):
    recipe = load_recipe(augmentation={"noise_share": 1, "dust_share": 1, "gamma": 0.2})
    whole, part = (
        draw_views(Batches(samples, recipe, PLAIN, True, 0, shard)[0], recipe, PLAIN, 0).student
        for shard in (Shard(), Shard(rank=1, world_size=2))
    )
    torch.testing.assert_close(tuple(part), (whole.images[1::2], whole.priors[1::2]))


def test_a_fourier_view_has_the_clean_view_s_priors_and_detail(samples):
    recipe = load_recipe("paper")
    (batch,) = Batches(samples, recipe, PLAIN, with_priors=True, epoch=0)
    images, priors = draw_views(batch, recipe, PLAIN, second=4).student
    assert torch.equal(priors[:4], priors[4:])
    change = torch.fft.rfft2(images[:4] - images[4:], norm="forward").abs()
    assert change[..., 0, 0].max() > 1e-2
    assert change[..., 2:].max() < 1e-6


def test_a_second_view_is_the_first_turned_and_the_teacher_sees_no_camera(samples):
    recipe = load_recipe(augmentation=UNCHANGED, loss={"consistency_weight": 1})
    (batch,) = Batches(samples, recipe, PLAIN, with_priors=True, epoch=0)
    views = draw_views(batch, recipe, PLAIN, second=4)
    layers = torch.cat(views.student, dim=1)
    for first, second in zip(layers[:4], layers[4:], strict=True):
        turned = [each.rot90(k, (1, 2)) for each in (first, first.flip(2)) for k in range(4)]
        assert min((second - each).abs().max() for each in turned) < 1e-4
    assert not torch.allclose(layers[:4], layers[4:], atol=0.1)

    noisy = draw_views(batch, load_recipe(augmentation={"noise_share": 1}), PLAIN, second=0)
    assert torch.equal(noisy.scenes.pixels, views.scenes.pixels)
    assert not torch.equal(noisy.student.images, views.student.images[:4])
