"""Checks and times one case. Every call must go to the stream of `shared_stream`."""

import functools
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import cupy
import torch

from benchmarks.kernels.case import Calls, Case, random_tensor
from benchmarks.kernels.report import COMPILED, COPY, CUPY, OURS, TORCH, Row

BUFFER_SETS = 4  # taken in turn, so that a large case never finds its data in the cache
REPLAYS = 9
GRAPH_BYTES = 1 << 28  # a smaller job is repeated within the graph, to hide the graph's launch
MAX_ROUNDS = 16
HOST_ROUNDS = 25
PAGE = 4096

Call = Callable[[], Any]


@contextmanager
def shared_stream() -> Iterator[None]:
    """Make one stream current for both CuPy and PyTorch."""
    with cupy.cuda.Stream() as stream, torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        yield


def measure(case: Case, compiled: bool) -> Row:
    torch.cuda.empty_cache()  # of the last case's graphs, which would fill an 80 GB card
    sets = [case.prepare() for _ in range(BUFFER_SETS)]
    contenders = {TORCH: _torch_calls(sets, sets[0].torch_function)}
    contenders[OURS] = [calls.kernelvet for calls in sets]
    if sets[0].cupy:
        contenders[CUPY] = [calls.cupy for calls in sets if calls.cupy]
    if compiled:
        torch.compiler.reset()
        function = torch.compile(sets[0].torch_function, dynamic=False)
        contenders[COMPILED] = _torch_calls(sets, function)
    _check(case, {name: calls[0] for name, calls in contenders.items()})
    times = {name: device_time(calls, case.moved_bytes) for name, calls in contenders.items()}
    times[COPY] = limit(case.moved_bytes)
    return Row(case.group, case.label, case.dtype, case.moved_bytes, case.listed, times)


def _torch_calls(sets: Sequence[Calls], function: Callable[..., Any]) -> list[Call]:
    return [functools.partial(function, *calls.torch_arguments) for calls in sets]


def _check(case: Case, contenders: dict[str, Call]) -> None:
    """Every contender must agree with the first."""
    expected: list[torch.Tensor] = []
    for name, call in contenders.items():
        returned = call()
        arrays = returned if isinstance(returned, tuple) else (returned,)
        results = [torch.from_dlpack(array) for array in arrays]
        expected = expected or [result.clone() for result in results]
        for result, wanted in zip(results, expected, strict=True):
            allowed = case.tolerance * wanted.abs().max().item()
            if not torch.allclose(result, wanted, rtol=0, atol=allowed):
                raise AssertionError(f"{name} is wrong on {case.label}, {case.dtype}")
            result.fill_(99)  # the next contender may write to the same buffer


def limit(moved_bytes: int) -> float:
    """The faster of the driver's copy and an elementwise kernel.

    At many sizes the driver takes half as long again, which would flatter every kernel beside it.
    """
    shape = (max(round(moved_bytes / 2 / PAGE), 1) * PAGE // 4,)
    sources = [random_tensor(shape, "int32") for _ in range(BUFFER_SETS)]
    pairs = [(source, torch.empty_like(source)) for source in sources]
    by_driver = [functools.partial(target.copy_, source) for source, target in pairs]
    by_kernel = [functools.partial(torch.neg, source, out=target) for source, target in pairs]
    return min(device_time(calls, moved_bytes) for calls in (by_driver, by_kernel))


def device_time(calls: Sequence[Call], moved_bytes: int) -> float:
    """Microseconds a call: the median over replays of a CUDA graph."""
    rounds = min(max(GRAPH_BYTES // moved_bytes, 1), MAX_ROUNDS)
    for call in calls:
        call()
    graph = torch.cuda.CUDAGraph()
    graph.capture_begin()
    for call in list(calls) * rounds:
        call()
    graph.capture_end()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(REPLAYS + 1)]
    for event in events:
        graph.replay()
        event.record()
    events[-1].synchronize()
    replay_ms = statistics.median(start.elapsed_time(end) for start, end in pairwise(events))
    return float(1000 * replay_ms / (rounds * len(calls)))


def host_times(calls: Mapping[str, Call], repeats: int = 200) -> dict[str, float]:
    """Microseconds for each call to return: the median over batches too short to fill the queue.

    The calls take turns, because a machine's speed drifts.
    """
    batches: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(HOST_ROUNDS):
        for name, call in calls.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            batches[name].append(time.perf_counter() - start)
    return {name: 1e6 * statistics.median(each) / repeats for name, each in batches.items()}
