"""The CPU time of a launch and of a whole case, on the emulator and in Triton's interpreter."""

import itertools
import math
import os
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

import kernelvet as kv
from benchmarks.tile_kernels.problems import Problem
from kernelvet.emulator import Program
from kernelvet.generate.generator import CallGenerator
from kernelvet.harness.patching import patched
from kernelvet.isolation.targets import target_of
from kernelvet.isolation.worker import Worker
from kernelvet.model.job import RunOptions, Status
from kernelvet.search.runner import Runner

_WARMING_CASES = 1


@dataclass(frozen=True)
class Timing:
    """Means, in seconds, after the cases that warm up."""

    launch: float
    case: float


def in_the_interpreter(problem: Problem, cases: int) -> Timing:
    """A case is a plain test: random inputs, the kernel, a float32 reference and `allclose`.

    Call it in a process that has not imported Triton in any other way.
    """
    os.environ["TRITON_INTERPRET"] = "1"
    from benchmarks.tile_kernels import kernels

    random, launches, wholes = np.random.default_rng(0), [], []
    for _ in range(_WARMING_CASES + cases):
        started = time.process_time()
        inputs = [random.uniform(-1, 1, s).astype(problem.dtype) for s in problem.shapes.values()]
        launched = time.process_time()
        got = getattr(kernels, problem.name)(*map(torch.from_numpy, inputs), problem.tile)
        launches.append(time.process_time() - launched)
        expected = problem.reference(*(x.astype(np.float32) for x in inputs))
        assert np.allclose(got.numpy(), expected, rtol=1e-2, atol=1e-2)
        wholes.append(time.process_time() - started)
    return Timing(*(statistics.fmean(each[_WARMING_CASES:]) for each in (launches, wholes)))


def on_the_emulator(problem: Problem, cases: int, worker: Worker, arch: str) -> Timing:
    """A case is kernelvet's own, from drawing it to its verdict, in both of its processes."""
    with tempfile.NamedTemporaryFile() as log:
        op = _op(problem, Path(log.name))
        generator, in_parent = CallGenerator(op, seed=0), []
        with Runner.on("emulator", worker, target_of(op), op, RunOptions(), arch) as runner:
            for _ in range(_WARMING_CASES + cases + 1):
                started = time.process_time()
                drawn = generator.draw(sum(map(math.prod, problem.shapes.values())))
                assert drawn
                verdict = runner.run(drawn.job)
                assert verdict.status == Status.PASSED, verdict.finding
                in_parent.append(time.process_time() - started)
        starts, ends = np.loadtxt(log.name)[_WARMING_CASES:].T
    in_child = [later - earlier for earlier, later in itertools.pairwise(starts)]
    wholes = np.add(in_parent[_WARMING_CASES:-1], in_child)
    return Timing(statistics.fmean(ends - starts), statistics.fmean(wholes))


def _op(problem: Problem, log: Path) -> kv.Op:
    """It logs its process's CPU time before and after each launch."""

    def launcher(**inputs: Any) -> Any:
        from benchmarks.tile_kernels import kernels

        started = time.process_time()
        # Not only once optimising has paid, which takes more cases than are run here.
        with patched(Program, note_time=lambda program, seconds: program.optimise()):
            out = getattr(kernels, problem.name)(**inputs, tile=problem.tile)
        with log.open("a") as file:
            print(started, time.process_time(), file=file)
        return out

    inputs = {
        name: kv.tensors(shape, problem.dtype, "contiguous", align=16, values=(-1, 1))
        for name, shape in problem.shapes.items()
    }
    return kv.op(
        reference=problem.reference,
        inputs=inputs,
        compare=kv.close(precision=problem.precision),
        framework="torch",
        index_bits=32,
    )(launcher)
