"""python -m benchmarks.tile_kernels [--seed N] [--tile 64] [--arch sm_80] [KERNEL ...]"""

import argparse
import multiprocessing
import os
import random
from concurrent.futures import ProcessPoolExecutor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", help="all six by default")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="of the sizes")
    parser.add_argument("--tile", type=int, default=64, help="for matmul, attention and transpose")
    parser.add_argument("--arch", default="sm_80", help="that the emulator stands for")
    parser.add_argument("--cases", type=int, default=8, help="to take the mean of")
    options = parser.parse_args()
    # Before numpy counts the cores. Every process inherits it.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    from benchmarks.tile_kernels import timing
    from benchmarks.tile_kernels.problems import problems
    from kernelvet.isolation.worker import Worker

    print(f"seed {options.seed}, tiles of {options.tile}, {options.arch}")
    print(f"{'CPU ms, interpreter / emulator':30}{'launch':>24}{'whole case':>24}")
    spawn = multiprocessing.get_context("spawn")
    with Worker() as worker, ProcessPoolExecutor(1, spawn) as interpreter:
        for problem in problems(options.seed, options.tile):
            if options.kernels and problem.name not in options.kernels:
                continue
            theirs = interpreter.submit(timing.in_the_interpreter, problem, options.cases).result()
            ours = timing.on_the_emulator(problem, options.cases, worker, options.arch)
            pairs = (theirs.launch, ours.launch), (theirs.case, ours.case)
            columns = (f"{1e3 * a:9.0f} /{1e3 * b:6.1f} {a / b:5.1f}x" for a, b in pairs)
            print(f"{problem!s:30}{''.join(columns)}", flush=True)


if __name__ == "__main__":
    main()
