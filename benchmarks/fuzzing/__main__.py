"""python -m benchmarks.fuzzing [--place emulator|cuda] [--seconds 10] [--workers 1 12]"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from benchmarks.fuzzing.op import SIDE, negate


def by_hand(place: str, seconds: float) -> float:
    """Cases a second of a test tuned for speed: no database, no health checks, one value drawn."""
    if place == "cuda":
        from cupy import asarray, asnumpy
    else:
        asarray = asnumpy = np.asarray  # type: ignore[assignment]
    values = st.floats(-100, 100, width=32)
    bases = hnp.arrays(np.float32, (SIDE, SIDE), elements=st.just(0.0), fill=values)
    views = st.tuples(st.slices(SIDE), st.slices(SIDE))
    ramp = np.arange(SIDE * SIDE, dtype=np.float32).reshape(SIDE, SIDE)
    cases = 0

    @settings(
        max_examples=1000,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(bases, views, st.booleans())
    def test(base: Any, view: Any, transposed: bool) -> None:
        nonlocal cases
        cases += 1
        base = base + ramp
        x, expected = asarray(base)[view], -base[view]
        if transposed:
            x, expected = x.T, expected.T
        assert np.array_equal(asnumpy(negate(x)), expected)

    test()  # compiles
    cases, started = 0, time.monotonic()
    while time.monotonic() < started + seconds:
        test()
    return cases / (time.monotonic() - started)


def by_fuzzing(place: str, seconds: float, workers: int) -> float:
    """Cases a second, over the time that the workers spent fuzzing."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "kernelvet", "fuzz", "benchmarks/fuzzing/op.py"]
        options = [f"--time={seconds}", f"--place={place}", f"-n{workers}", f"--out={folder}"]
        subprocess.run([*command, *options], check=True, stdout=subprocess.DEVNULL)
        (tally,) = json.loads(Path(folder, "results.json").read_text())["tallies"].values()
    return float(tally["cases"] / tally["seconds"] * workers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--place", choices=["emulator", "cuda"], default="emulator")
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--workers", type=int, nargs="+", default=[1])
    options = parser.parse_args()
    baseline = by_hand(options.place, options.seconds / 4)
    print(f"plain Hypothesis     {baseline:8,.0f} cases/s")
    by_fuzzing(options.place, 1, 1)  # compiles
    for workers in options.workers:
        rate = by_fuzzing(options.place, options.seconds, workers)
        print(f"kernelvet fuzz -n {workers:<2} {rate:8,.0f} cases/s  {rate / baseline:.1f}x")


main()
