"""The emulator's speed on one core with all checks on: `python -m benchmarks.emulator`.

The comparison with numba's CUDA simulator needs numba. Rates are in CPU time.
"""

import os
import resource
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.emulator import Machine, Program
from kernelvet.model.module import Source

SOURCE = Path(__file__).with_suffix(".cu")
COLS = 1024


@dataclass(frozen=True)
class Job:
    kernel: str
    x: np.ndarray
    expected: np.ndarray
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    scalars: list[bytes]

    @property
    def threads(self) -> int:
        return int(np.prod(self.grid) * np.prod(self.block))


def strided_copy(rows: int, cols: int = COLS) -> Job:
    """Every second column, so that half of the input's span is gaps."""
    x = np.arange(rows * cols * 2, dtype=np.float32).reshape(rows, -1)[:, ::2]
    scalars = [struct.pack(*pair) for pair in zip("iiqq", (rows, cols, 2 * cols, 2), strict=True)]
    block = min(256, x.size)
    return Job("strided_copy", x, x, (-(-x.size // block), 1, 1), (block, 1, 1), scalars)


def tiled_transpose(rows: int, cols: int = COLS) -> Job:
    x = np.arange(rows * cols, dtype=np.float32).reshape(rows, cols)
    scalars = [struct.pack("i", extent) for extent in x.shape]
    return Job("tiled_transpose", x, x.T, (cols // 32, rows // 32, 1), (32, 8, 1), scalars)


def build(kernel: str, debug: bool) -> Program:
    compiled = compile_ptx(Source(SOURCE, kernel), debug)
    return Program(compiled.ptx, compiled.entry)


def seconds_a_case(job: Job, program: Program, cases: int = 1, rounds: int = 5) -> float:
    """The best time for a whole case: reset, map, declare, launch, and ask for hazards."""
    machine, out = Machine(), np.zeros(job.expected.shape, np.float32)
    tensors = [
        (name, array.ctypes.data, span, array.shape, [s // 4 for s in array.strides], array is out)
        for name, array, span in (
            ("x", job.x, job.x.strides[0] * len(job.x)),
            ("out", out, out.nbytes),
        )
    ]

    def run() -> None:
        for _ in range(cases):
            machine.reset()
            pointers = []
            for name, host, span, shape, strides, writable in tensors:
                address = machine.map(host, span)
                machine.declare(
                    name, address, shape, strides, 4, writable=writable, initialised=not writable
                )
                pointers.append(struct.pack("Q", address))
            machine.launch(program, job.grid, job.block, pointers + job.scalars)
            assert not machine.hazards()

    best = min(timed(run) for _ in range(rounds))
    np.testing.assert_array_equal(out, job.expected)
    return best / cases


def timed(action: Callable[[], object], clock: Callable[[], float] = time.thread_time) -> float:
    started = clock()
    action()
    return clock() - started


def simulator_rates() -> dict[str, float]:
    """Threads a second for the same two kernels, in numba's simulator."""
    os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
    global cuda  # the simulator swaps this name in a kernel's globals
    from numba import cuda, float32

    def copy(x: Any, out: Any) -> None:
        i = cuda.grid(1)
        if i < out.size:
            out[divmod(i, out.shape[1])] = x[divmod(i, out.shape[1])]

    def transpose(x: Any, out: Any) -> None:
        tile = cuda.shared.array((32, 33), float32)
        top, left, lane = cuda.blockIdx.y * 32, cuda.blockIdx.x * 32, cuda.threadIdx.x
        for i in range(cuda.threadIdx.y, 32, 8):
            if top + i < x.shape[0] and left + lane < x.shape[1]:
                tile[i, lane] = x[top + i, left + lane]
        cuda.syncthreads()
        for i in range(cuda.threadIdx.y, 32, 8):
            if left + i < x.shape[1] and top + lane < x.shape[0]:
                out[left + i, top + lane] = tile[lane, i]

    def rate(function: Any, job: Job) -> float:
        x, out = job.x.copy(), np.zeros(job.expected.shape, np.float32)
        seconds = timed(lambda: cuda.jit(function)[job.grid, job.block](x, out), time.process_time)
        np.testing.assert_array_equal(out, job.expected)
        return job.threads / seconds

    return {
        "strided_copy": rate(copy, strided_copy(8)),
        "tiled_transpose": rate(transpose, tiled_transpose(32, 256)),
    }


def time_and_memory(rows: int) -> tuple[float, float]:
    """Seconds, and megabytes beyond the input, for one transpose in a fresh process."""
    job, program = tiled_transpose(rows), build("tiled_transpose", debug=False)
    program.optimise()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds = seconds_a_case(job, program, rounds=1)
    return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def first_verdict(kernel: str) -> None:
    job = {"strided_copy": strided_copy, "tiled_transpose": tiled_transpose}[kernel](32, 32)
    for debug in (False, True):
        seconds_a_case(job, build(kernel, debug), rounds=1)


def seconds_to_first_verdict(kernel: str, cache: str) -> tuple[float, float]:
    """CPU and wall time of a new process that compiles and launches both builds."""
    code = f"from benchmarks.emulator import first_verdict; first_verdict({kernel!r})"
    environment = {**os.environ, "KERNELVET_CACHE": cache, "OPENBLAS_NUM_THREADS": "1"}
    before = os.times()
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    _, _, user, system, wall = np.subtract(os.times(), before)
    return user + system, wall


def main() -> None:
    for rows in (1024, 10240):
        with ProcessPoolExecutor(1) as pool:
            seconds, megabytes = pool.submit(time_and_memory, rows).result()
        print(f"transpose of {rows} x {COLS}: {seconds:.3f} s, {megabytes:.0f} MB")

    simulator = simulator_rates()
    for job in (strided_copy(1024), tiled_transpose(1024)):
        rates = []
        for debug in (False, True):
            program = build(job.kernel, debug)
            program.optimise()
            rates.append(job.threads / seconds_a_case(job, program))
        print(
            f"{job.kernel}: {rates[0] / 1e6:.1f} M threads/s, -G {rates[1] / 1e6:.1f} M; numba "
            f"{simulator[job.kernel]:,.0f}, so {rates[0] / simulator[job.kernel]:,.0f}x"
        )

    tiny = seconds_a_case(strided_copy(4, 8), build("strided_copy", debug=False), cases=2000)
    print(f"a whole case of 32 elements: {tiny * 1e6:.1f} us")

    with tempfile.TemporaryDirectory() as cache:
        for label, kernel in (("ever", "strided_copy"), ("on a new kernel", "tiled_transpose")):
            cpu, wall = seconds_to_first_verdict(kernel, cache)
            print(f"first verdict {label}: {cpu:.2f} s of CPU, {wall:.2f} s in all")


if __name__ == "__main__":
    main()
