"""Each part of SatFormer against the paper's equations, written out plainly."""

import itertools

import pytest
import torch
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from retigrade.nn.losses import lesion_share_loss
from retigrade.nn.satformer.attention import AbnormalityAwareAttention, membership
from retigrade.nn.satformer.saliency import MultiKernelEmbedding, SpatialPerception, kernel_widths


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def attention(**options):
    layer = AbnormalityAwareAttention(12, 3, **options)
    with torch.no_grad():
        layer.grouping.weight.copy_(torch.eye(12)[0])  # a token's first channel decides its group
    return layer


def tokens_with(counts, length=20):
    tokens = torch.randn(len(counts), length, 12)
    for image, count in zip(tokens, counts, strict=True):
        image[:, 0] = image[:, 0].abs() * torch.where(torch.randperm(length) < count, 1, -1)
    return tokens


def dense_reference(layer, x):
    """Eqs. 3 to 5 for one image, with N x N matrices."""
    lesion = torch.sigmoid(F.gelu((x @ layer.grouping.weight + layer.grouping.bias).double())) > 0.5
    lesion[: layer.prefix] = True

    def masked(q, k, v, allowed):
        if not allowed.any():
            return torch.zeros_like(q)
        heads = []
        for head in torch.arange(12).chunk(3):
            scores = q[:, head] @ k[:, head].T / 4**0.5
            heads.append(scores.masked_fill(~allowed, -torch.inf).softmax(dim=1) @ v[:, head])
        return torch.cat(heads, dim=1)

    mixed = masked(*layer.qkv(x).chunk(3, dim=1), lesion)
    if layer.cross_q:
        mixed = mixed + masked(layer.cross_q(x), *layer.cross_kv(x).chunk(2, dim=1), ~lesion)
    return layer.proj(mixed) * lesion[:, None]


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize("options", [{}, {"cross_group": False}, {"prefix": 2}])
def test_attention_equals_a_dense_masked_reference_in_any_batch(options, fused):
    layer, tokens = attention(**options), tokens_with([7, 0, 20, 1, 19, 12])
    layer.fused = fused
    expected = torch.stack([dense_reference(layer, image) for image in tokens])
    torch.testing.assert_close(layer(tokens), expected)
    torch.testing.assert_close(torch.cat([layer(image[None]) for image in tokens]), expected)


def test_gradients_equal_the_reference_s_and_the_grouping_s_does_not_depend_on_the_batch():
    layer, tokens = attention(), tokens_with([7, 2, 15]).requires_grad_()
    inputs = [tokens, layer.qkv.weight, layer.cross_kv.weight, layer.proj.bias]
    found = torch.autograd.grad(layer(tokens).square().sum(), [*inputs, layer.grouping.weight])
    reference = sum(dense_reference(layer, image).square().sum() for image in tokens)
    torch.testing.assert_close(found[:-1], torch.autograd.grad(reference, inputs))
    alone = sum(layer(image[None]).square().sum() for image in tokens)
    torch.testing.assert_close(found[-1:], torch.autograd.grad(alone, layer.grouping.weight))
    assert found[-1].abs().min() > 0


@pytest.mark.parametrize("counts", [[0], [20], [0, 0], [0, 20], [0, 5, 20]])
@pytest.mark.parametrize(("fused", "half"), list(itertools.product([True, False], repeat=2)))
def test_an_empty_group_gives_no_nan_forward_or_backward(counts, fused, half):
    layer, tokens = attention(), tokens_with(counts).requires_grad_()
    layer.fused = fused
    with torch.autocast("cpu", enabled=half):
        update = layer(tokens)
    update.float().square().sum().backward()
    assert (update.abs().sum(dim=2) > 0).sum(dim=1).tolist() == counts
    for tensor in (update, tokens.grad, *(parameter.grad for parameter in layer.parameters())):
        assert tensor.isfinite().all()


def test_the_tokens_are_really_gathered():
    layer, (lesion, everyone, width) = attention(), (30, 300, 12)
    layer.fused = False
    with FlopCounterMode(display=False) as counter:
        layer(tokens_with([lesion], everyone))
    projections = (5 * lesion + 2 * (everyone - lesion)) * width**2
    assert counter.get_total_flops() == 2 * (projections + 2 * lesion * everyone * width)


def test_groups_are_hard_and_their_gradient_is_the_sigmoid_s():
    z = torch.tensor([-3.0, -1e-6, 0.0, 1e-6, 2.0], requires_grad=True)
    groups = membership(z)
    groups.sum().backward()
    assert groups.tolist() == [0, 0, 0, 1, 1]
    torch.testing.assert_close(z.grad, z.sigmoid() * (1 - z.sigmoid()))


def test_the_share_loss_pulls_each_block_towards_the_target():
    many, few = (torch.tensor(z, requires_grad=True) for z in ([[1.0, 1, 1, -1]], [[-1.0] * 4]))
    loss = lesion_share_loss([many, few], target=0.25)
    loss.backward()
    assert loss.item() == pytest.approx((0.5**2 + 0.25**2) / 2)
    assert (many.grad > 0).all()
    assert (few.grad < 0).all()


def test_equations_1_and_2():
    layer, tokens = SpatialPerception(4, expansion=2), torch.randn(2, 3, 5, 4)
    expanded = layer.expand(tokens)
    content, guide = expanded[..., :8], F.pad(expanded[..., 8:], (0, 0, 1, 1, 1, 1))
    scores = torch.empty(2, 3, 5, 8)
    for b, y, x, c in itertools.product(*map(range, scores.shape)):
        window = guide[b, y : y + 3, x : x + 3, c]
        total = (window * layer.depthwise.weight[c, 0]).sum() + layer.depthwise.bias[c]
        scores[b, y, x, c] = F.gelu(total).exp()
    saliency = scores / scores.sum(dim=(1, 2), keepdim=True)
    torch.testing.assert_close(layer(tokens), layer.project(15 * saliency * content))


@pytest.mark.parametrize(
    ("width", "kernels", "d", "expected"),
    [(96, 4, 16, [32, 32, 16, 16]), (128, 4, 16, [64, 32, 16, 16]), (192, 2, 64, [128, 64])],
)
def test_larger_kernels_get_fewer_channels(width, kernels, d, expected):
    assert kernel_widths(width, kernels, d) == expected


@pytest.mark.parametrize(("kernels", "stride"), [((4, 8, 16, 32), 4), ((3, 5), 2), ((1, 3, 5), 1)])
def test_all_kernels_of_a_token_share_one_centre(kernels, stride):
    embedding, centres = MultiKernelEmbedding(1, 48, kernels, stride, 4), set()
    for kernel, convolution in zip(kernels, embedding.convolutions, strict=True):
        image = torch.zeros(1, 1, 64, 64, requires_grad=True)
        convolution(image)[0, :, 7, 7].sum().backward()
        rows = image.grad[0, 0].any(dim=1).nonzero()
        assert len(rows) == kernel
        centres.add(rows.float().mean().item())
    assert len(centres) == 1
