"""The backward ops of convolutions and pooling, written in PyTorch's forward ops."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from meshir._frontends.torch.rules import Sizes, decomposition, for_each


def _fitted(x: Tensor, starts: Sequence[int], sizes: Sequence[int]) -> Tensor:
    """The box at `starts` in the last dimensions, with zeros where it passes the end of `x`."""
    sides = zip(starts[::-1], sizes[::-1], x.shape[::-1], strict=False)
    return F.pad(x, [n for start, size, own in sides for n in (-start, start + size - own)])


@decomposition("aten.convolution_backward")
def _convolution_gradients(
    gradient: Tensor,
    x: Tensor,
    weight: Tensor,
    bias_sizes: Sizes | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: int,
    wanted: Sequence[bool],
) -> tuple[Tensor | None, ...]:
    count = x.ndim - 2
    stride, padding, dilation = (for_each(sizes, count) for sizes in (stride, padding, dilation))
    zeros = [0] * count

    def of_input() -> Tensor:
        own, starts = (padding, zeros) if transposed else (zeros, padding)
        options = stride, own, dilation, not transposed, zeros, groups
        return _fitted(torch.convolution(gradient, weight, None, *options), starts, x.shape[2:])

    def of_weight() -> Tensor:
        """Examples take the place of features, and one side slides over the other."""
        image, kernel = (gradient, x) if transposed else (x, gradient)
        image = image.unflatten(1, (groups, -1)).transpose(0, 2).flatten(1, 2)
        options = dilation, padding, stride, False, zeros, groups
        product = torch.convolution(image, kernel.transpose(0, 1), None, *options)
        return _fitted(product.transpose(0, 1), zeros, weight.shape[2:])

    def of_bias() -> Tensor:
        return gradient.sum([0, *range(2, x.ndim)])

    parts = zip((of_input, of_weight, of_bias), wanted, strict=True)
    return tuple(part() if is_wanted else None for part, is_wanted in parts)


@decomposition("aten.max_pool2d_with_indices_backward")
def _max_pool_gradient(gradient: Tensor, x: Tensor, *options: Tensor) -> Tensor:
    winners = options[-1].flatten(-2)
    return torch.zeros_like(x).flatten(-2).scatter_add(-1, winners, gradient.flatten(-2)).view_as(x)


@decomposition("aten.avg_pool2d_backward")
def _average_pool_gradient(
    gradient: Tensor, x: Tensor, window: Sizes, stride: Sizes, padding: Sizes, *options: object
) -> Tensor:
    ones, channels = x.new_ones(1, *x.shape[-2:]), x.shape[-3]
    pooling = ones, window, stride, padding
    shares = gradient * (F.avg_pool2d(*pooling, *options) / F.avg_pool2d(*pooling, *options[:2], 1))
    kernel = x.new_ones(channels, 1, *for_each(window, 2))
    spread = F.conv_transpose2d(shares, kernel, stride=stride or window, groups=channels)
    return _fitted(spread, for_each(padding, 2), x.shape[-2:])


@decomposition("aten._adaptive_avg_pool2d_backward")
def _adaptive_average_pool_gradient(gradient: Tensor, x: Tensor) -> Tensor:
    for size in x.shape[-2:]:
        gradient = gradient.mT
        count = gradient.shape[-1]
        steps = torch.arange(count)[:, None] * size
        starts, ends = steps // count, (steps + size + count - 1) // count
        places = starts + torch.arange(size // count + 2)
        shares = torch.where(places < ends, gradient[..., None] / (ends - starts), 0)
        zeros = gradient.new_zeros(*gradient.shape[:-1], size)
        gradient = zeros.index_add(-1, places.clamp(max=size - 1).flatten(), shares.flatten(-2))
    return gradient
