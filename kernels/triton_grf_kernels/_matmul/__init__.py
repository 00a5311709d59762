"""Regular and grouped matrix products: plans, their cache, and two differentiable fronts."""

from ._algorithms import MatmulAlgorithm
from ._config import Epilogue, GemmConfig, GroupedGemmConfig, MatrixLayout
from ._grouped_op import grouped_matmul
from ._handle import BlasLt
from ._op import matmul
from ._plan import MatmulPlan

__all__ = [
    "BlasLt",
    "Epilogue",
    "GemmConfig",
    "GroupedGemmConfig",
    "MatmulAlgorithm",
    "MatmulPlan",
    "MatrixLayout",
    "grouped_matmul",
    "matmul",
]
