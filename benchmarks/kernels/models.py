"""The layers of public models, by their published dimensions.

No tile was fitted to these layers.
"""

from typing import NamedTuple

# Output and input features of each distinct linear layer.
LINEAR = {
    "Qwen3-14B": ((5120, 5120), (17408, 5120), (5120, 17408)),
    "Gemma-3-4B": ((2048, 2560), (1024, 2560), (2560, 2048), (10240, 2560), (2560, 10240)),
    "Llama-3.2-1B": ((2048, 2048), (512, 2048), (8192, 2048), (2048, 8192)),
    "Qwen2.5-0.5B": ((896, 896), (128, 896), (4864, 896), (896, 4864)),
}
# Experts, experts per token, hidden size, and an expert's width.
MIXTURES = {
    "OLMoE-1B-7B": (64, 8, 2048, 1024),
    "Phi-3.5-MoE": (16, 2, 4096, 6400),
}


class Conv(NamedTuple):
    batch: int
    channels: int
    # The input's height and width.
    size: int
    # The channels in a group.
    width: int
    taps: int
    stride: int = 1
    dilation: int = 1


# A sample of each model's grouped layers.
GROUPED = {
    "ConvNeXt-B": [Conv(64, 128, 56, 1, 7), Conv(64, 256, 28, 1, 7), Conv(64, 1024, 7, 1, 7)],
    "EfficientNet-B4": [
        Conv(32, 144, 190, 1, 3, 2), Conv(32, 192, 95, 1, 3), Conv(32, 192, 95, 1, 5, 2),
        Conv(32, 336, 48, 1, 5), Conv(32, 672, 24, 1, 3), Conv(32, 1632, 12, 1, 5),
    ],
    "RegNetX-800MF": [Conv(64, 64, 112, 16, 3, 2), Conv(64, 288, 14, 16, 3)],
    "RegNetY-1.6GF": [
        Conv(64, 120, 56, 24, 3, 2), Conv(64, 120, 28, 24, 3), Conv(64, 888, 7, 24, 3),
    ],
    "RegNetY-16GF": [Conv(32, 448, 28, 112, 3), Conv(32, 1232, 28, 112, 3, 2)],
    "ResNeXt-101 32x8d": [
        Conv(32, 256, 56, 8, 3), Conv(32, 1024, 14, 32, 3), Conv(32, 2048, 14, 64, 3, 2),
    ],
    "VAN-B2": [Conv(64, 128, 28, 1, 7, 1, 3), Conv(64, 512, 7, 1, 7, 1, 3)],
    "RepLKNet-31B": [Conv(16, 256, 28, 1, 29)],
    "DeepLabV3+": [Conv(8, 1024, 33, 1, 3, 1, 2), Conv(8, 2048, 33, 1, 3, 1, 6)],
}  # fmt: skip
# Batch, channels and length of the width-4 causal convolution in Mamba-790M.
CAUSAL = ((4, 3072, 2048),)
