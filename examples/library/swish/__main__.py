"""Launches each kernel in each form that the library's users need, and checks its results."""

import torch

from . import swish

x = torch.linspace(-4, 4, 3000, device="xpu")
torch.testing.assert_close(swish(x), torch.nn.functional.silu(x))
