"""The layers of public models, by their published dimensions."""

from typing import NamedTuple

# Output and input features of each distinct linear layer.
LINEAR = {
    "Llama-3-8B": ((4096, 4096), (1024, 4096), (14336, 4096), (4096, 14336)),
    "Qwen2.5-7B": ((3584, 3584), (512, 3584), (18944, 3584), (3584, 18944)),
    "Qwen3-0.6B": ((2048, 1024), (1024, 1024), (1024, 2048), (3072, 1024), (1024, 3072)),
}
# No tile or estimate was fitted to these: Gemma-2-2B's.
HELD_OUT = ((2048, 2304), (1024, 2304), (2304, 2048), (9216, 2304), (2304, 9216))
# Experts, experts per token, hidden size, and an expert's width.
MIXTURES = {
    "Mixtral-8x7B": (8, 2, 4096, 14336),
    "DeepSeek-V2-Lite": (64, 6, 2048, 1408),
    "Qwen3-30B-A3B": (128, 8, 2048, 768),
}


class Conv(NamedTuple):
    channels: int
    # The input's height and width.
    size: int
    groups: int
    taps: int
    stride: int


def _depthwise(*layers: tuple[int, int, int, int]) -> list[Conv]:
    return [Conv(channels, size, channels, taps, stride) for channels, size, taps, stride in layers]


# Each distinct grouped layer, for images of 224x224.
GROUPED = {
    "ResNeXt-50": [
        Conv(channels, size, 32, 3, stride)
        for channels, size, stride in (
            (128, 56, 1), (256, 56, 2), (256, 28, 1), (512, 28, 2), (512, 14, 1), (1024, 14, 2),
            (1024, 7, 1),
        )
    ],
    "RegNetY-3.2GF": [
        Conv(channels, size, channels // 24, 3, stride)
        for channels, size, stride in (
            (72, 112, 2), (72, 56, 1), (216, 56, 2), (216, 28, 1), (576, 28, 2), (576, 14, 1),
            (1512, 14, 2),
        )
    ],
    "MobileNetV2": _depthwise(
        (32, 112, 3, 1), (96, 112, 3, 2), (144, 56, 3, 1), (144, 56, 3, 2), (192, 28, 3, 1),
        (192, 28, 3, 2), (384, 14, 3, 1), (576, 14, 3, 1), (576, 14, 3, 2), (960, 7, 3, 1),
    ),
    # Its first three are MobileNetV2's.
    "EfficientNet-B0": _depthwise(
        (144, 56, 5, 2), (240, 28, 5, 1), (240, 28, 3, 2), (480, 14, 3, 1), (480, 14, 5, 1),
        (672, 14, 5, 1), (672, 14, 5, 2), (1152, 7, 5, 1), (1152, 7, 3, 1),
    ),
    "ConvNeXt-T": _depthwise((96, 56, 7, 1), (192, 28, 7, 1), (384, 14, 7, 1), (768, 7, 7, 1)),
}  # fmt: skip
# Batch, channels and length of the width-4 causal convolution in Mamba-130M and Qwen3-Next.
CAUSAL = ((8, 1536, 2048), (2, 8192, 2048))
