"""python -m benchmarks.tile_kernels.matmul_case [PLACE]

The time on the clock of one whole case of a 256 x 512 x 256 half-precision Triton matmul.
"""

import statistics
import sys
import time
from typing import Any

import kernelvet as kv
from kernelvet.generate.generator import CallGenerator
from kernelvet.isolation.targets import target_of
from kernelvet.isolation.worker import Worker
from kernelvet.model.job import RunOptions, Status
from kernelvet.search.runner import Runner

_WARMING_CASES, _CASES = 10, 50


def _matrices(*shape: int) -> Any:
    return kv.tensors(shape, "float16", "contiguous", align=16, values=(-1, 1))


@kv.op(
    reference=lambda a, b: a @ b,
    inputs={"a": _matrices(256, 512), "b": _matrices(512, 256)},
    framework="torch",
    index_bits=32,
)
def matmul(a: Any, b: Any) -> Any:
    from benchmarks.tile_kernels import kernels

    return kernels.matmul(a, b, 64)


def main(place: str = "auto") -> None:
    generator, seconds = CallGenerator(matmul, seed=0), []
    with (
        Worker() as worker,
        Runner.on(place, worker, target_of(matmul), matmul, RunOptions()) as runner,
    ):
        for _ in range(_WARMING_CASES + _CASES):
            started = time.perf_counter()
            drawn = generator.draw(2**18)
            assert drawn
            assert runner.run(drawn.job).status == Status.PASSED
            seconds.append(time.perf_counter() - started)
    print(f"{runner.place}: {1e3 * statistics.fmean(seconds[_WARMING_CASES:]):.1f} ms a case")


if __name__ == "__main__":
    main(*sys.argv[1:])
