"""What matters in a failing case."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kernelvet.generate.drawing import Drawn
from kernelvet.generate.generator import CallGenerator
from kernelvet.generate.plan import at_example_shape
from kernelvet.harness.judge import FLAKY_REPEATS
from kernelvet.model.architecture import LATEST
from kernelvet.model.case import Call
from kernelvet.model.dtypes import DType, is_inexact
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import Kind
from kernelvet.model.job import Status, Verdict
from kernelvet.model.layout import Layout
from kernelvet.model.op import Op
from kernelvet.model.result import Failure
from kernelvet.oracle.precision import suggested_precision
from kernelvet.search.architectures import lacks_shared_memory
from kernelvet.search.confirming import Recurrence
from kernelvet.search.crosscheck import second_opinion
from kernelvet.search.runner import Runner
from kernelvet.strategies.value import UNIT_STYLE

_NO_TRIAL_RUNS = (
    "the autotuner makes no trial runs (is `restore_value` or `reset_to_zero` missing?)"
)
_MOST_OTHER_CONFIGS = 3
NEEDS_64_BITS = (
    "This needs more than 32-bit indices. If the kernel need not, declare index_bits=32."
)


def cures(runner: Runner, failure: Failure, is_isolated: bool) -> tuple[str, ...]:
    """Single changes to the failing call under which the case passes."""
    *earlier, job = failure.jobs

    def passes(call: Call) -> bool:
        changed = replace(job, call=call)
        try:
            verdict = (
                runner.run_anew([*earlier, changed])[-1] if is_isolated else runner.run(changed)
            )
        except CannotCheck:  # that layout takes another kernel, which may not compile
            return False
        return verdict.status == Status.PASSED

    call, configs = job.call, failure.verdict.activity.configs.values()
    found = [change for change, simpler in _simpler_layouts(call, runner.op) if passes(simpler)]
    if configs and call.trial_runs and passes(replace(call, trial_runs=False)):
        found.append(_NO_TRIAL_RUNS)
    steps = range(1, min(max((count for _, count in configs), default=0), _MOST_OTHER_CONFIGS + 1))
    if any(passes(replace(call, config=(call.config or 0) + step)) for step in steps):
        found.append("the autotuner picks another config")
    if lacks_shared_memory(failure.verdict) and runner.place.is_emulator:
        with suppress(CannotCheck), replace(runner, architecture=LATEST) as latest:
            if latest.run_anew(failure.jobs)[-1].status == Status.PASSED:
                found.append(f'the GPU is an {LATEST} (declare arch="{LATEST}" if it must be)')
    return tuple(found)


def recurrence(how: Recurrence, calls: int) -> str:
    if how == Recurrence.SOMETIMES:
        return f"It fails only sometimes, so each case ran up to {FLAKY_REPEATS} times."
    if how == Recurrence.NEVER:
        return "It did not fail again in a new process, so the reproducer may not replay."
    if calls > 1:
        earlier = "call" if calls == 2 else f"{calls - 1} calls"
        return f"It fails only after the earlier {earlier}: some state lasts from call to call."
    return "It fails only as a process's first call." if how == Recurrence.IN_A_NEW_PROCESS else ""


def remarks(runner: Runner, failure: Failure) -> Iterator[str]:
    call, finding = failure.job.call, failure.finding
    if runner.place.is_gpu and not finding.lines:
        emulated = second_opinion(runner, failure.job)
        if emulated and emulated.finding and emulated.finding.lines:
            at = emulated.finding.lines[0]
            yield f"On the emulator, {emulated.finding.message} ({Path(at.file).name}:{at.line})."
    if not failure.case.fits_index(32):
        yield NEEDS_64_BITS
    is_benchmark = runner.op.example and runner.op.example.is_benchmark
    if finding.kind == Kind.INPUT_MODIFIED and not is_benchmark:
        yield "If the op is meant to destroy that input, name it in clobbers=."
    if finding.kind in (Kind.WRONG_VALUE, Kind.UNWRITTEN_OUTPUT) and not runner.op.out[0].dtypes:
        for name, view in call.named_outputs().items():
            if _is_wider_than_the_inputs(view.dtype, call):
                yield f"{name} is {view.dtype} as the reference's result is. out= can change that."


def of_the_example(
    runner: Runner, generator: CallGenerator, calls: Sequence[Drawn]
) -> Iterator[str]:
    """Whether the fault of these calls shows at the shape of the op's example too."""
    if (example := runner.op.example) is None:
        return
    is_own = any(drawn.extents == example.extents for drawn in calls)
    verdict = Verdict(Status.FAILED if is_own else Status.TOO_LARGE)
    recipes = [{n: g for n, g in drawn.recipe.groups.items() if n != "extents"} for drawn in calls]
    # Longer sums of large values may hide an error that values like the example's would show.
    fills = enumerate(name for name in recipes[0] if name.startswith("fill "))
    ordinary = recipes[0] | {name: {"style": UNIT_STYLE, "seed": n} for n, name in fills}
    for kept in (ordinary, *recipes):
        if verdict.status != Status.FAILED and (own := at_example_shape(generator, kept)):
            verdict = runner.run_anew([own.job])[-1]
        values = {name: group for name, group in kept.items() if name.startswith("fill ")}
        # Strides that did not count along an extent of 1 may be refused along a longer one.
        if verdict.status == Status.REJECTED and (own := at_example_shape(generator, values)):
            verdict = runner.run_anew([own.job])[-1]
        if verdict.status != Status.PASSED:
            break
    if verdict.status == Status.FAILED:
        yield f"It fails at {example.shape_name} too."
    elif verdict.status == Status.PASSED:
        yield f"This is at another shape: a like call at {example.shape_name} passes."
    else:
        yield f"It may or may not fail at {example.shape_name}, where it is {verdict.status}."
    yield from example.notes


def _is_wider_than_the_inputs(dtype: DType, call: Call) -> bool:
    """As numpy's sums and indices often are."""
    alike = [v.dtype for v in call.tensors.values() if is_inexact(v.dtype) == is_inexact(dtype)]
    return dtype.itemsize > max((other.itemsize for other in alike), default=4)


def precision(op: Op, failures: Sequence[Failure]) -> Iterator[str]:
    if not all(f.finding.kind == Kind.WRONG_VALUE and f.verdict.wrong for f in failures):
        return
    arithmetic = frozenset().union(*(f.verdict.arithmetic for f in failures))
    if name := suggested_precision(op, [(f.job, f.verdict.got) for f in failures], arithmetic):
        yield (
            f"The error is as small as {name} rounding, which the kernel does. If it is meant to, "
            f'declare compare=kv.close(precision="{name}").'
        )


def _simpler_layouts(call: Call, op: Op) -> Iterator[tuple[str, Call]]:
    buffers = [view.buffer for view in call.views()]
    outputs = call.named_outputs()
    for name, view in (call.tensors | outputs).items():
        plain = Layout.contiguous(view.layout.shape)
        if buffers.count(view.buffer) > 1:
            if name in outputs and op.takes_out:
                apart = replace(view, buffer=max(buffers) + 1)
                yield f"{name} has memory of its own", call.with_operands({name: apart})
        elif view.layout != plain:
            quality = "aligned" if view.layout.strides == plain.strides else "contiguous"
            yield f"{name} is {quality}", call.with_operands({name: replace(view, layout=plain)})
