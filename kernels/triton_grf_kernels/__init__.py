"""Triton kernels with one source for XPU, CUDA and ROCm.

Each name is imported on first use, so importing the package loads neither PyTorch nor Triton.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._backend import backend as backend
    from ._backend import default_device as default_device
    from ._choices import recorded_algorithms as recorded_algorithms
    from ._conv.instances import ConvInstance as ConvInstance
    from ._conv.instances import choose_conv_instance as choose_conv_instance
    from ._conv.instances import conv_instances as conv_instances
    from ._conv.op import grouped_conv as grouped_conv
    from ._conv.problem import ConvProblem as ConvProblem
    from ._gdn.op import gdn_split as gdn_split
    from ._matmul.algorithms import MatmulAlgorithm as MatmulAlgorithm
    from ._matmul.config import Epilogue as Epilogue
    from ._matmul.config import GemmConfig as GemmConfig
    from ._matmul.config import GroupedGemmConfig as GroupedGemmConfig
    from ._matmul.config import MatrixLayout as MatrixLayout
    from ._matmul.grouped_op import grouped_matmul as grouped_matmul
    from ._matmul.handle import BlasLt as BlasLt
    from ._matmul.op import matmul as matmul
    from ._matmul.op import warm_up_matmul as warm_up_matmul
    from ._matmul.plan import MatmulPlan as MatmulPlan
    from ._smoothquant.op import add_rmsnorm_quant as add_rmsnorm_quant
    from ._smoothquant.op import moe_smoothquant as moe_smoothquant
    from ._smoothquant.op import smoothquant as smoothquant

_NAMES_BY_MODULE = {
    "._backend": "backend default_device",
    "._choices": "recorded_algorithms",
    "._conv.instances": "ConvInstance choose_conv_instance conv_instances",
    "._conv.op": "grouped_conv",
    "._conv.problem": "ConvProblem",
    "._gdn.op": "gdn_split",
    "._matmul.algorithms": "MatmulAlgorithm",
    "._matmul.config": "Epilogue GemmConfig GroupedGemmConfig MatrixLayout",
    "._matmul.grouped_op": "grouped_matmul",
    "._matmul.handle": "BlasLt",
    "._matmul.op": "matmul warm_up_matmul",
    "._matmul.plan": "MatmulPlan",
    "._smoothquant.op": "add_rmsnorm_quant moe_smoothquant smoothquant",
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}

__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name == "nn":
        return importlib.import_module(".nn", __name__)
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(_MODULE_OF[name], __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__
