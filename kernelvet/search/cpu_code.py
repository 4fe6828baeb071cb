"""Telling a library's own CPU code from a GPU wrapper, on `auto` with no GPU.

The op starts on the emulator's GPU, so that a wrapper takes its GPU branch. It moves to `cpu`
only if it fails before any launch, in a way that shows it to be CPU code.
"""

from kernelvet.model.finding import Finding, Kind
from kernelvet.model.job import Verdict


def is_cpu_code(emulated: Finding | None, on_cpu: Verdict) -> bool:
    """`emulated` is None where the op called an operator that works only on the CPU's tensors."""
    kind = on_cpu.finding and on_cpu.finding.kind
    if emulated and kind == emulated.kind:
        return True  # the fault is not in a GPU branch
    if kind in (Kind.EXCEPTION, Kind.CRASH):
        return False
    # C++ crashes on a device's pointer. PyTorch and a launcher's own checks name what they want.
    return not emulated or emulated.kind == Kind.CRASH or _asks_for_the_cpu(emulated)


def _asks_for_the_cpu(finding: Finding) -> bool:
    said = " ".join([finding.message, *(line.text for line in finding.lines)])
    return finding.kind == Kind.EXCEPTION and "cpu" in said.lower()
