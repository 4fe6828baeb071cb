"""python -m benchmarks.commands

Times each command and library call on the emulator, on a small input and on ten times as much.
It needs `nvcc`, `g++`, `torch` and `triton`.
"""

import contextlib
import json
import math
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from kernelvet import ops

EXAMPLE = Path(__file__).parent.parent / "examples" / "row_sum"
PROGRAMS = Path(__file__).with_name("programs")
RIGHT = "test_row_sum.py::row_sum"
REPEATS = 3

Call = Callable[[], object]


def command(line: str, status: int = 0) -> Call:
    def call() -> None:
        ran = subprocess.run([sys.executable, "-m", *line.split()], capture_output=True, text=True)
        assert ran.returncode == status, ran.stdout + ran.stderr

    return call


def check(arguments: str, status: int = 0) -> Call:
    return command(f"kernelvet check --place emulator --seed 0 {arguments}", status)


def run(arguments: str) -> Call:
    return command(f"kernelvet run {arguments}")


def reproducers(count: int, rows: int) -> Path:
    """A folder of stored cases on which the right op passes."""
    stored = json.loads(next(Path("failures").glob("*dense*")).read_text())
    fill = {"pattern": "uniform", "seed": 0, "low": -1, "high": 1}
    view = {"dtype": "float32", "offset": 0}
    x = view | {"shape": [rows, 1000], "strides": [1000, 1], "buffer": 0, "fill": fill}
    out = view | {"shape": [rows], "strides": [1], "buffer": 1}
    stored |= {
        "op": RIGHT,
        "inputs": {"x": x},
        "outputs": [out],
        "buffers": [4000 * rows, 4 * rows],
    }
    folder = Path(tempfile.mkdtemp(dir="."))
    for number in range(count):
        (folder / f"{number}.repro.json").write_text(json.dumps(stored))
    return folder


def merge(count: int) -> Call:
    copies = [shutil.copytree("night", f"night-{count}-{number}") for number in range(count)]
    return command(f"kernelvet merge {' '.join(copies)} --out merged-{count}")


def library_calls(rows: int) -> dict[str, Call]:
    x = np.ones((rows, 1000), np.float32)
    images = x.reshape(-1, 10, 10, 100)
    return {
        "strided_copy": partial(ops.strided_copy, x.T),
        "slice": partial(ops.slice, x, [1], [None], [None], [-2]),
        "nearest_interp": partial(ops.nearest_interp, images, scale=2),
        "shuffle_channel": partial(ops.shuffle_channel, images, 2),
        "row_conv": partial(ops.row_conv, x[None], x[:3]),
        "sequence_expand": partial(ops.sequence_expand, x, [0, 2], [0, rows]),
    }


def scaling() -> Iterator[tuple[str, int, Callable[[int], Call]]]:
    """What is timed, its small size, and the call for a size."""
    yield "`check`, cases", 1000, lambda n: check(f"{RIGHT} --cases {n}")
    yield "`check` of a C++ launcher, cases", 100, lambda n: check(f"library_op.py --cases {n}")
    yield "`check` of a Triton solution, cases", 100, lambda n: check(f"solution.py --cases {n}")
    yield "`run` of a CUDA program, elements", 10**6, lambda n: run(f"twice.cu {n} 1")
    yield "`run` of a CUDA program, launches", 1000, lambda n: run(f"twice.cu 1000 {n}")
    yield "`run` of a Triton script, launches", 1000, lambda n: run(f"solution.py {n}")
    yield "`pytest`, cases", 1000, lambda n: command(f"pytest {RIGHT} --kv-seed 0 --kv-cases {n}")
    yield "`replay`, files", 10, lambda n: command(f"kernelvet replay {reproducers(n, 1)}")
    yield (
        "`replay`, rows of 1,000",
        1000,
        lambda n: command(f"kernelvet replay {reproducers(1, n)}"),
    )
    yield (
        "`export`, rows of 1,000",
        1000,
        lambda n: command(f"kernelvet export {reproducers(1, n)}/0.repro.json"),
    )
    yield "`fuzz`, seconds", 1, lambda n: command(f"kernelvet fuzz {RIGHT} --time {n} --out night")
    yield "`merge`, folders", 2, merge
    yield (
        "`mutate`, cases",
        100,
        lambda n: command(f"kernelvet mutate {RIGHT} --seed 0 --cases {n}"),
    )
    for name in library_calls(10):
        yield f"`ops.{name}`, rows of 1,000", 1000, lambda n, name=name: library_calls(n)[name]


def seconds(call: Call) -> str:
    """The least of a few runs, of which the first fills the compile cache."""
    least = math.inf
    for _ in range(REPEATS):
        started = time.perf_counter()
        call()
        least = min(least, time.perf_counter() - started)
    return f"{least:.2f}"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for source in (EXAMPLE, PROGRAMS):
            shutil.copytree(source, folder, dirs_exist_ok=True)
        Path("test_other.py").write_text("def test_nothing(): pass")
        fixed = {
            "`--help`": command("kernelvet --help"),
            "`check` on the three ops of `examples/row_sum`": check("test_row_sum.py", status=1),
            "`ops`, which samples every built-in op": command("kernelvet ops"),
            "`ops --compile`": command("kernelvet ops --compile"),
            "an unrelated `pytest` run": command("pytest test_other.py"),
            "the same without the plugin": command(
                "pytest test_other.py -pno:kernelvet.pytest_plugin"
            ),
        }
        print("| command | s |\n|---|---|")
        for name, call in fixed.items():
            print(f"| {name} | {seconds(call)} |", flush=True)
        print("\n| call, and its input | size | s | ten times the size, s |\n|---|---|---|---|")
        for name, size, sized in scaling():
            times = (seconds(sized(size)), seconds(sized(10 * size)))
            print(f"| {name} | {size:,} | {' | '.join(times)} |", flush=True)


if __name__ == "__main__":
    main()
