"""What the row quantisers and the GDN split must give, worked out apart from their references."""

import numpy as np
import torch


def _levels(dtype):
    """Every non-negative finite value of `dtype`, at the index of its code."""
    values = torch.arange(128, dtype=torch.int8).view(dtype).double().numpy()
    return values[np.isfinite(values)]


def quantised(y, dtype=torch.int8, rounding="half_even"):
    """The values of the codes and the scales for finite float32 rows, by true division."""
    y = y.cpu().numpy()
    levels = _levels(dtype)
    scale = np.abs(y).max(-1, keepdims=True) / np.float32(levels[-1])
    ratio = np.divide(y, scale, out=np.zeros_like(y), where=scale > 0)
    size = np.minimum(np.abs(ratio), levels[-1])
    code = np.searchsorted(levels, size, side="right") - 1
    if rounding == "half_even":
        middle = (levels[code] + np.append(levels, np.inf)[code + 1]) / 2
        code += (size > middle) | ((size == middle) & (code % 2 == 1))
    return torch.tensor(np.copysign(levels[code], ratio)).float(), torch.tensor(scale[..., 0])


def assert_quantised(outputs, y, dtype=torch.int8, rounding="half_even"):
    q, scale = outputs
    want_q, want_scale = quantised(y, dtype, rounding)
    assert q.dtype == dtype
    torch.testing.assert_close(scale.cpu(), want_scale, rtol=0, atol=0)
    torch.testing.assert_close(q.cpu().float(), want_q, rtol=0, atol=0)


def rounding_boundaries(dtype):
    """Each value of `dtype`, each midpoint, and the float32 on either side, with both signs."""
    levels = _levels(dtype).astype(np.float32)
    points = np.concatenate([levels, (levels[1:] + levels[:-1]) / 2])
    near = np.concatenate([points, np.nextafter(points, 0), np.nextafter(points, levels[-1])])
    return torch.tensor(np.concatenate([near, -near]))


def gdn_columns(num_k_heads, num_v_heads, head_k_dim, head_v_dim, layout):
    """The source column of each column of qkv, z, b and a."""
    ratio = num_v_heads // num_k_heads
    sizes = {"q": head_k_dim, "k": head_k_dim, "v": ratio * head_v_dim, "z": ratio * head_v_dim}

    def columns(sizes):
        if layout == "interleaved":
            order = [name for _ in range(num_k_heads) for name in sizes]
        else:
            order = [name for name in sizes for _ in range(num_k_heads)]
        owners = [name for name in order for _ in range(sizes[name])]
        return [[i for i, owner in enumerate(owners) if owner == name] for name in sizes]

    q, k, v, z = columns(sizes)
    return q + k + v, z, *columns({"b": ratio, "a": ratio})


def bits(tensor):
    return tensor.detach().cpu().view(torch.int16 if tensor.element_size() == 2 else torch.int32)


def assert_split(outputs, qkvz, ba, **heads):
    for part, source, columns in zip(
        outputs, (qkvz, qkvz, ba, ba), gdn_columns(**heads), strict=True
    ):
        assert part.dtype == source.dtype
        assert part.is_contiguous()
        assert part.data_ptr() % 16 == 0
        flat = part.flatten(-2) if part is outputs[1] else part
        assert torch.equal(bits(flat), bits(source)[..., columns])
    assert outputs[1].shape[-2:] == (heads["num_v_heads"], heads["head_v_dim"])
