"""Every probe."""

import re
from pathlib import Path

from kernelvet.model.module import Source
from tests.emulator.conformance import arithmetic_forms, matrix_forms, memory_forms, warp_forms
from tests.emulator.conformance.probe import BLOCK, Bound, Probe, Result
from tests.emulator.conformance.snippets import gather

_MATHS = Path(__file__).with_name("maths.cu")


def _maths_probes():
    for group, body in re.findall(
        r"void (\w+)\(Rows<T> rows.*?\{(.*?)\n\}", _MATHS.read_text(), re.S
    ):
        for kind, c_type in (("f32", "float"), ("f64", "double")):
            # Each side may be that far from the true value.
            results = tuple(
                Result(f"{call} {kind}", slice(row, row + 1), Bound(kind, 2 * int(ulps)))
                for row, (call, ulps) in enumerate(re.findall(r"RESULT\((.*), (\d+)\);", body))
            )
            source = Source(_MATHS, f"sweep<{c_type}, {group}<{c_type}>>")
            yield Probe(f"maths-{group}-{kind}", source, (kind, kind), 2 * BLOCK, results)


INSTRUCTIONS = [
    *gather("arithmetic", arithmetic_forms.snippets()),
    *gather("memory", memory_forms.snippets()),
    *gather("warp", warp_forms.snippets()),
    *gather("matrix", matrix_forms.snippets()),
]
MATHS = list(_maths_probes())
