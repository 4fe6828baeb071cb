"""What a search must have seen before its silence, or its finding, counts as a verdict."""

import sys
from pathlib import Path
from types import BuiltinFunctionType, ModuleType

from kernelvet.cudart.binary import elf
from kernelvet.generate.drawing import Drawn
from kernelvet.harness.triton import triton_kernel_name
from kernelvet.library.kernel import Kernel
from kernelvet.model.errors import CannotCheck, CompileError
from kernelvet.model.finding import Kind, Uncompiled
from kernelvet.model.job import Job, Status, Verdict
from kernelvet.model.mentions import is_librarys_file, launches_kernels, mentioned_values
from kernelvet.model.op import Op
from kernelvet.model.place import CPU, Place
from kernelvet.model.tally import Tally
from kernelvet.oracle.compare import can_fail

# A launcher that never launches gets no verdict; one that skips a launch gets one of these.
_UNLAUNCHED = (Kind.UNWRITTEN_OUTPUT, Kind.WRONG_VALUE)
_CASES_TO_AWAIT_A_LAUNCH = 100

NO_LAUNCH = "no kernel was launched"
_NONE_JUDGED = "no element could be judged: each is missing, NaN or too ill-conditioned"
_NO_GRADIENT = "no gradient was checked: each was declined, NaN, or at a kink"
_CANNOT_FAIL = "the comparison accepts even a result of the wrong sign and size"


class Evidence:
    """Keeps the tally's record of the requirements for a pass."""

    def __init__(self, op: Op, tally: Tally, place: Place, *, is_chosen: bool) -> None:
        mentioned = mentioned_values(op.function, op.backward)
        kernels = _kernels_among(mentioned)
        is_cuda_code = bool(kernels) or any(map(launches_kernels, mentioned))
        is_cuda_code |= op.framework == "cupy" and place.is_emulator  # numpy does the rest there
        if op.framework == "torch" and not (is_cuda_code or place.is_gpu):
            is_cuda_code = _reaches_a_librarys_kernel(op)
        is_on_cpu_by_choice = place == CPU and is_chosen
        # An op that names no kernel may be all a library's own code.
        self._needs_launch = not op.framework or (is_cuda_code and not is_on_cpu_by_choice)
        if op.example:
            self._needs_launch |= op.example.is_benchmark
            tally.notes.update(op.example.notes)
        self._op, self._tally, self._seen = op, tally, tally.evidence
        self._seen.update({_NONE_JUDGED: 0, _CANNOT_FAIL: 0})
        self._withheld: tuple[Drawn, Verdict] | None = None
        self._has_launched = False
        tally.allowed.update(dict.fromkeys(map(str, op.allow), 0))
        tally.kernels.update(dict.fromkeys(kernels, 0))

    def add(self, job: Job, verdict: Verdict) -> None:
        seen, has_launched = self._seen, verdict.activity.launches > 0
        self._has_launched |= has_launched and verdict.status.is_compared
        if self._needs_launch:
            seen[NO_LAUNCH] += has_launched and verdict.status.is_compared
        if job.call.is_backward and not job.call.is_empty:
            seen[_NO_GRADIENT] += verdict.judged > 0
        elif verdict.status == Status.PASSED:
            seen[_NONE_JUDGED] += verdict.judged > 0
            if not seen[_CANNOT_FAIL]:
                seen[_CANNOT_FAIL] += can_fail(self._op, job)

    def believed(self, drawn: Drawn, verdict: Verdict) -> list[tuple[Drawn, Verdict]]:
        """The failures that now count. Until a kernel has run, the op may launch none at all."""
        finding = verdict.finding
        if self._has_launched:
            earlier, self._withheld = self._withheld, None
            return [pair for pair in (earlier, (drawn, verdict)) if pair and pair[1].finding]
        if finding is None:
            return []
        is_unlaunched = finding.kind in _UNLAUNCHED and self._needs_launch
        if not (is_unlaunched or isinstance(finding, Uncompiled)):
            return [(drawn, verdict)]
        self._withheld = self._withheld or (drawn, verdict)
        if self._tally.cases > _CASES_TO_AWAIT_A_LAUNCH and (doubt := self.doubt()):
            raise doubt
        return []

    def doubt(self) -> CannotCheck | None:
        """Why there is no verdict, if a failure is being withheld."""
        if self._withheld and isinstance(finding := self._withheld[1].finding, Uncompiled):
            return CompileError(finding.located)
        return self._withheld and CannotCheck(f"{NO_LAUNCH} ({self._tally.cases:,} cases)")


def _reaches_a_librarys_kernel(op: Op) -> bool:
    """In an installed package or an extension, whose wrapper may fall back to PyTorch's code."""
    items = mentioned_values(op.function, op.backward, follows=is_librarys_file)
    builtins = [item for item in items if type(item) is BuiltinFunctionType]
    modules = [*items, *(sys.modules.get(function.__module__) for function in builtins)]
    files = {vars(module).get("__file__") for module in modules if type(module) is ModuleType}
    extensions = (Path(file) for file in files if file and is_librarys_file(file))
    return bool(_kernels_among(items)) or any(map(elf.has_device_code, extensions))


def _kernels_among(items: list[object]) -> set[str]:
    names = {item.source.name for item in items if type(item) is Kernel}
    return names | set(filter(None, map(triton_kernel_name, items)))
