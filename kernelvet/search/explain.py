"""What matters in a failing case."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kernelvet.model.case import Call, Operand
from kernelvet.model.dtypes import DType, dtype_name, is_inexact
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import Finding, Kind
from kernelvet.model.job import Job, Status, Verdict
from kernelvet.model.layout import Layout
from kernelvet.model.op import Op
from kernelvet.model.place import EMULATOR
from kernelvet.model.tolerance import Close, close
from kernelvet.oracle.compare import compare_outputs
from kernelvet.search.runner import Runner


def on_emulator(runner: Runner, job: Job) -> Verdict | None:
    """The verdict there, if it is a fault of the kernel."""
    try:
        verdict = replace(runner, place=EMULATOR).run(replace(job, repeats=1))
    except CannotCheck:
        return None
    is_fault = verdict.finding and verdict.launches and verdict.finding.kind != Kind.EXCEPTION
    return verdict if is_fault else None


def cures(runner: Runner, job: Job) -> tuple[str, ...]:
    """Single changes of layout under which the case passes."""

    def passes(case: Call) -> bool:
        try:
            return runner.run(replace(job, call=case)).status == Status.PASSED
        except CannotCheck:  # that layout takes another kernel, which may not compile
            return False

    return tuple(change for change, case in _simpler_cases(job.call, runner.op) if passes(case))


def remarks(runner: Runner, job: Job, finding: Finding) -> Iterator[str]:
    case = job.call
    if runner.place.kind == "cuda" and not finding.lines:
        emulated = on_emulator(runner, job)
        if emulated and emulated.finding and emulated.finding.lines:
            at = emulated.finding.lines[0]
            yield f"On the emulator, {emulated.finding.message} ({Path(at.file).name}:{at.line})."
    if not case.fits_index(32):
        yield "This needs more than 32-bit indices. If the kernel need not, declare index_bits=32."
    if finding.kind in (Kind.WRONG_VALUE, Kind.UNWRITTEN_OUTPUT) and not runner.op.out[0].dtypes:
        for name, view in case.named_outputs().items():
            if _is_wider_than_the_inputs(view.dtype, case):
                yield f"{name} is {view.dtype} as the reference's result is. out= can change that."


def _is_wider_than_the_inputs(dtype: DType, case: Call) -> bool:
    """As numpy's sums and indices often are."""
    alike = [v.dtype for v in case.tensors.values() if is_inexact(v.dtype) == is_inexact(dtype)]
    return dtype.itemsize > max((other.itemsize for other in alike), default=4)


def precision_hint(op: Op, failures: Sequence[tuple[Job, Verdict]]) -> Iterator[str]:
    """The finest declared precision, if any, under which all these results are right."""
    if not isinstance(op.compare, Close):
        return
    if not all(v.finding and v.finding.kind == Kind.WRONG_VALUE and v.wrong for _, v in failures):
        return
    views = failures[0][0].call.views()
    halves = {dtype_name(view.dtype) for view in views} & {"float16", "bfloat16"}
    for precision in sorted(halves, reverse=True) or ["tf32"]:
        looser = replace(op.compare, step_epsilon=close(precision=precision).step_epsilon)
        tolerant = replace(op, compare=looser)
        if not any(
            compare_outputs(tolerant, job, verdict.got).finding for job, verdict in failures
        ):
            yield (
                f"The error is as small as {precision} rounding. If the kernel is meant to round "
                f'so along the way, declare compare=kv.close(precision="{precision}").'
            )
            return


def _simpler_cases(case: Call, op: Op) -> Iterator[tuple[str, Call]]:
    buffers = [view.buffer for view in case.views()]
    outputs = case.named_outputs()
    for name, view in (case.tensors | outputs).items():
        plain = Layout.contiguous(view.layout.shape)
        if buffers.count(view.buffer) > 1:
            if name in outputs and op.takes_out:
                apart = replace(view, buffer=max(buffers) + 1)
                yield f"{name} has memory of its own", _with_view(case, name, apart)
        elif view.layout != plain:
            quality = "aligned" if view.layout.strides == plain.strides else "contiguous"
            yield f"{name} is {quality}", _with_view(case, name, replace(view, layout=plain))


def _with_view(case: Call, name: str, view: Operand) -> Call:
    return case.with_operands({name: view})
