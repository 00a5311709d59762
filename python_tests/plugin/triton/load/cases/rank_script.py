"""Prints, for each build made ahead, the driver's number for the GPU that it was made on."""

import ctypes

from support.tuning import MEDIUM, SMALL, Tuned
from triton_grf._native import cores, level_zero
from triton_grf._native.workers import POOL

gpus = [gpu.identity for gpu in level_zero._enumerate(ctypes.CDLL(level_zero.LOADER))]
run_driver, built_on = POOL.run_driver, []


def noting(gpu, *rest):
    run = run_driver(gpu, *rest)
    built_on.append(gpus.index(gpu) if run.binary else None)
    return run


cores.most_builds, cores.idle_cores, POOL.run_driver = (lambda: 2), (lambda: 1), noting
Tuned([SMALL, MEDIUM])()
print(built_on)
