"""Helpers for tests that execute kernels."""

import contextlib
import os
from unittest import mock

import torch

from triton_grf_kernels._launch import Launch


@contextlib.contextmanager
def recorded_launches():
    """A list that gains each `Launch` as it runs."""
    launches = []
    run = Launch.__call__

    def record(launch, *leading):
        launches.append(launch)
        run(launch, *leading)

    with mock.patch.object(Launch, "__call__", record):
        yield launches


def captured(gpu, call):
    """`(replay, outputs)` of `call()` in a device graph, whose capture fails on a host sync."""
    runtime = getattr(torch, gpu.type)
    graph = runtime.XPUGraph() if gpu.type == "xpu" else runtime.CUDAGraph()
    call()
    with runtime.graph(graph):
        outputs = call()
    return graph.replay, outputs


# False under `triton-grf run` with no GPU, where the work has to be small.
ON_HARDWARE = "_TRITON_GRF_OFFLINE" not in os.environ
