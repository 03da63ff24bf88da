"""PyT-SORD++ against its equations, written out as loops over single tokens."""

import math
from itertools import product

import pytest
import timm
import torch

import retigrade.nn  # noqa: F401

PATCH, WIDTH, HEADS, FLOOR, SIGMA = 4, 8, 2, 0.2, 0.3


def layer_norm(x, layer):
    return (x - x.mean()) / torch.sqrt(x.var(unbiased=False) + 1e-5) * layer.weight + layer.bias


def linear(x, layer):
    return layer.weight @ x + (0 if layer.bias is None else layer.bias)


def patch(planes, y, x):
    return planes[:, y * PATCH : (y + 1) * PATCH, x * PATCH : (x + 1) * PATCH]


def pyramid(model, image, priors):
    """Eqs. 1, 2, 4 and 5. Each scale maps (row, column) to (token, position, vessel density)."""
    rows, columns = image.shape[1] // PATCH, image.shape[2] // PATCH
    stem, merge = model.stem.project, model.merge.project
    micro, macro = {}, {}
    for y, x in product(range(rows), range(columns)):
        token = (stem.weight * patch(image, y, x)).sum((1, 2, 3)) + stem.bias
        position = torch.tensor([(y + 0.5) / rows, (x + 0.5) / columns])
        micro[y, x] = (token, position, patch(priors, y, x)[1].mean())
    for y, x in product(range(math.ceil(rows / 2)), range(math.ceil(columns / 2))):
        four = {
            (i, j): micro[min(2 * y + i, rows - 1), min(2 * x + j, columns - 1)]
            for i, j in product(range(2), range(2))
        }
        macro[y, x] = (
            sum(merge.weight[:, :, i, j] @ cell[0] for (i, j), cell in four.items()) + merge.bias,
            sum(cell[1] for cell in four.values()) / 4,
            sum(cell[2] for cell in four.values()) / 4,
        )
    for (y, x), (token, *rest) in micro.items():
        micro[y, x] = ((FLOOR + (1 - FLOOR) * patch(priors, y, x)[0].mean()) * token, *rest)
    return micro, macro


def attend(layer, bias, queries, keys, radius=None):
    """Eqs. 6-9 in one direction."""
    beta_v, beta_p = bias.vessel_weight().flatten(), bias.position_weight().flatten()
    size = WIDTH // HEADS
    result = {}
    for (y, x), (token, position, vessels) in queries.items():
        outputs = []
        for head in range(HEADS):
            part = slice(head * size, (head + 1) * size)
            total, weighted = 0, 0
            for (key_y, key_x), (other, other_position, other_vessels) in keys.items():
                if radius is not None and max(abs(key_y - y // 2), abs(key_x - x // 2)) > radius:
                    continue
                logit = linear(token, layer.query)[part] @ linear(other, layer.key)[part]
                rho = -(position - other_position).square().sum() / (2 * SIGMA**2)
                b = vessels * other_vessels
                weight = torch.exp(logit / math.sqrt(size) + beta_v[head] * b + beta_p[head] * rho)
                total += weight
                weighted += weight * linear(other, layer.value)[part]
            outputs.append(weighted / total)
        z = layer_norm(token + linear(torch.cat(outputs), layer.merge_heads), layer.norm)
        result[y, x] = (z, position, vessels)
    return result


def fuse(layer, micro, macro):
    """Eq. 10."""
    ffn = layer.conv_ffn
    joined = {
        (y, x): linear(torch.cat([cell[0], macro[y // 2, x // 2][0]]), layer.project)
        for (y, x), cell in micro.items()
    }
    result = {}
    for (y, x), token in joined.items():
        hidden = ffn.mix.bias + sum(
            ffn.mix.weight[:, 0, i + 1, j + 1] * linear(joined[y + i, x + j], ffn.expand)
            for i, j in product((-1, 0, 1), repeat=2)
            if (y + i, x + j) in joined
        )
        hidden = hidden * (1 + torch.erf(hidden / math.sqrt(2))) / 2
        result[y, x] = (
            layer_norm(token, layer.norm) + linear(hidden, ffn.reduce),
            *micro[y, x][1:],
        )
    return result


@pytest.mark.parametrize(
    ("grid", "options"),
    [
        ((4, 4), {}),
        ((4, 6), {"radius": 1, "bottleneck": 3}),
        ((3, 5), {"radius": 0}),
        ((5, 3), {"depth": 2}),
    ],
)
@torch.no_grad()
def test_the_network_computes_equations_1_to_11(grid, options):
    torch.manual_seed(0)
    sizes = {"patch_size": PATCH, "width": WIDTH, "heads": HEADS}
    model = timm.create_model("pytsord", gate_floor=FLOOR, position_sigma=SIGMA, **sizes, **options)
    for parameter in model.parameters():
        parameter += 0.2 * torch.randn_like(parameter)
    shape = (grid[0] * PATCH, grid[1] * PATCH)
    images = torch.randn(2, 3, *shape) / 2
    priors = torch.rand(2, 2, *shape) * torch.rand(2, 2, *grid).kron(torch.ones(PATCH, PATCH))
    features = model.forward_features(images, priors)

    for i in range(2):
        micro, macro = pyramid(model, images[i], priors[i])
        for block in model.blocks:
            micro, macro = (
                attend(block.micro_to_macro, block.bias, micro, macro, options.get("radius")),
                attend(block.macro_to_micro, block.bias, macro, micro),
            )
            micro = fuse(block.fusion, micro, macro)
        for (y, x), cell in micro.items():
            torch.testing.assert_close(features[i, :, y, x], cell[0], atol=1e-4, rtol=1e-4)
        embedding = sum(cell[0] for cell in micro.values()) / len(micro)
        if "bottleneck" in options:
            embedding = linear(embedding, model.bottleneck)
        found = model.forward_head(features, pre_logits=True)[i], model(images, priors)[i]
        expected = embedding, linear(embedding, model.head)
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
