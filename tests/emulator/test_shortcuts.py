"""The fast paths for plain accesses report just what the slow path alone would."""

import itertools
from random import Random

import numpy as np
import pytest

from kernelvet.emulator import Program
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.model.feedback import Trial
from tests.emulator.harness import blank, machine_with, run

THREADS = 64
KERNEL = """
.version 8.0
.target sm_80
.address_size 64
.visible .entry accesses(.param .u64 out) {{
  .reg .b32 %id, %slot, %value, %shared, %word<4>;
  .reg .b64 %out, %global;
  .reg .pred %p;
  .shared .align 16 .b8 memory[1024];
  mov.u32 %id, %tid.x;
  ld.param.u64 %out, [out];
  {}
  ret;
}}
"""
TYPES = {1: "b8", 2: "b16", 4: "b32", 8: "v2.b32", 16: "v4.b32"}
MEETINGS = (
    "bar.sync 0;",
    "bar.sync 0;",
    "bar.warp.sync -1;",
    "bar.warp.sync -1;",
    "setp.lt.u32 %p, %id, 16; @%p bar.warp.sync 0xffff;",
    "setp.lt.u32 %p, %id, 32; @%p bar.arrive {0}, 64; @!%p bar.sync {0}, 64;",
)


def random_access(random, space, sizes):
    size = random.choice(sizes)
    words = [f"%word{n}" for n in range(size // 4 or 1)]
    loaded, stored = (
        f"{{{', '.join(names)}}}" if size > 4 else names[0]
        for names in (words, random.choices(("%value", "7"), k=len(words)))
    )
    access = random.choice(
        [
            f"ld.{space}.{TYPES[size]} {loaded}, [%{space}];",
            f"st.{space}.{TYPES[size]} [%{space}], {stored};",
        ]
    )
    return (
        f"xor.b32 %slot, %id, {random.choice((0, 0, 1, 17, 32))};"
        f"shr.u32 %slot, %slot, {random.choice((0, 0, 0, 1))};"
        f"mov.u32 %shared, memory; mad.lo.u32 %shared, %slot, {max(sizes)}, %shared;"
        f"mad.wide.u32 %global, %slot, {max(sizes)}, %out;"
        f"add.u32 %value, %slot, {random.randrange(2)};{access}"
    )


def random_kernel(random):
    space, sizes = random.choice(("shared", "shared", "global")), random.sample(list(TYPES), 2)
    lines = [
        random.choice(MEETINGS) if random.random() < 0.4 else random_access(random, space, sizes)
        for _ in range(24)
    ]
    numbers = itertools.count(1)  # an arrival may run ahead, so each has a barrier of its own
    lines = [line.format(next(numbers)) if "arrive" in line else line for line in lines]
    return KERNEL.format("\n".join(lines))


def without_shortcuts(ptx, monkeypatch):
    def runtime(code, name, *arguments):
        action, _, size = name.partition("_")
        if size.isdigit():
            at = 1 if action == "load" else 3
            name, arguments = action, (*arguments[:at], int(size), *arguments[at:])
        return original(code, name, *arguments)

    original = CheckedFunction.runtime
    with monkeypatch.context() as patch:
        patch.setattr(CheckedFunction, "runtime", runtime)
        return Program(f"{ptx}// which the cache tells apart", "accesses")


def reports(program, strict, reverse):
    out = blank(1024, np.uint8)
    with machine_with(strict=strict, tolerates=lambda finding: True):
        hazards = run(program, 1, THREADS, trial=Trial(reverse=reverse), out=out)
    return [(h.finding, h.site.rpartition(":")[2]) for h in hazards], out.array.tobytes()


@pytest.mark.parametrize(
    "seeds", [range(12), pytest.param(range(12, 200), marks=pytest.mark.long)], ids=["few", "many"]
)
def test_random_accesses_and_barriers(seeds, monkeypatch):
    kinds = set()
    for seed in seeds:
        ptx = random_kernel(Random(seed))
        fast, slow = Program(ptx, "accesses"), without_shortcuts(ptx, monkeypatch)
        for strict, reverse in ((False, False), (False, True), (True, False)):
            expected = reports(slow, strict, reverse)
            assert reports(fast, strict, reverse) == expected, seed
            kinds |= {finding.kind for finding, _ in expected[0]}
    assert kinds == {"race", "uninitialised-read"}
