"""The fast paths report just what the slow path alone would."""

import itertools
from contextlib import nullcontext
from random import Random

import numpy as np
import pytest

from kernelvet.emulator import Program
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.model.feedback import Trial
from kernelvet.model.finding import KernelFault
from tests.emulator.harness import blank, machine_with, run, verdict, zeroed

THREADS = 64
OUT = blank(1024, np.uint8)  # one for all runs: which hazards merge depends on its alignment
KERNEL = """
.version 8.0
.target sm_90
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
    OUT.array[:] = 0
    with machine_with(strict=strict, tolerates=lambda finding: True):
        hazards = run(program, 1, THREADS, trial=Trial(reverse=reverse), out=OUT)
    return [(h.finding, h.site.rpartition(":")[2]) for h in hazards], OUT.array.tobytes()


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


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("guard", "after", "message"),
    [
        ("", "", None),
        ("@!%p", "", "thread 200"),
        ("", "@%p st.shared.b16 [%shared+2], 7;", "thread 200"),
    ],
    ids=["right", "no fence", "a write after the fence"],
)
def test_a_proxy_fence_covers_only_its_own_threads_earlier_writes(guard, after, message, reverse):
    ptx = KERNEL.format(f"""
        mov.u32 %shared, memory; mad.lo.u32 %shared, %id, 4, %shared; setp.eq.u32 %p, %id, 200;
        st.shared.b32 [%shared], %id; {guard} fence.proxy.async; {after}
        bar.sync 0; setp.ne.u32 %p, %id, 0; @%p ret;
        cp.async.bulk.global.shared::cta.bulk_group [%out], [memory], 1024;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
    """)
    with pytest.raises(KernelFault, match=message) if message else nullcontext():
        assert not run(
            Program(ptx, "accesses"), 1, 256, trial=Trial(reverse=reverse), out=blank(256)
        )


@pytest.mark.parametrize(("first", "kind"), [("acquire", None), ("relaxed", "race")])
def test_a_block_keeps_what_each_of_its_threads_acquired(first, kind):
    ptx = KERNEL.format(f"""
        mov.u32 %slot, %ctaid.x; setp.eq.u32 %p, %slot, 2; @%p bra reader;
        setp.ne.u32 %p, %id, 0; @%p ret;
        mad.wide.u32 %global, %slot, 128, %out;
        st.global.b32 [%global+64], 7; st.release.gpu.global.b32 [%global], 1; ret;
    reader:
        mad.wide.u32 %global, %id, 128, %out; setp.eq.u32 %p, %id, 0;
    wait:
        @%p ld.{first}.gpu.global.b32 %value, [%global];
        @!%p ld.acquire.gpu.global.b32 %value, [%global];
        {{ .reg .pred %unset; setp.eq.u32 %unset, %value, 0; @%unset bra wait; }}
        bar.sync 0;
        ld.global.b32 %word0, [%out+64]; ld.global.b32 %word1, [%out+192];
    """)
    with machine_with(strict=True):
        finding = verdict(Program(ptx, "accesses"), 3, 2, out=zeroed(64))
    assert (finding and finding.kind) == kind
