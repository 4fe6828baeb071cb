"""The whole script for one reproducer."""

import re
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

import numpy as np

from kernelvet.export import snippets
from kernelvet.export.carrier import Carrier
from kernelvet.export.dialects import DIALECTS
from kernelvet.export.kernels import Kernels
from kernelvet.export.literals import Code, comment, dtype_literal, literal
from kernelvet.export.memory import Memory
from kernelvet.export.recording import LauncherFailed, record
from kernelvet.export.verdicts import Verdicts
from kernelvet.harness.invoke import arguments_of, bind
from kernelvet.isolation import targets
from kernelvet.library.kernel import Kernel
from kernelvet.model.case import INCOMING, numbered
from kernelvet.model.dtypes import DType, dtype_name, is_inexact
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import Kind
from kernelvet.model.op import AUTOGRAD
from kernelvet.oracle.gradient import differentiated
from kernelvet.reports import reproducer
from kernelvet.search.replay import stored_job, stored_target
from kernelvet.strategies.engine import inside_a_test

_HANG_SECONDS = 60
_DELAY_SOURCE = Path(__file__).parents[1] / "backends" / "delay.cu"
_VARIABLES = (
    "main tensors returned results leaves leaf incoming followed pair "
    "wanted expected tolerance known"
)
_NUMBERED_VARIABLES = "host memory late before after held"
_STRAY_WRITES = (Kind.OUT_OF_BOUNDS_WRITE, Kind.INPUT_MODIFIED)
_MAY_NOT_SHOW = {
    Kind.RACE: "depends on timing; compute-sanitizer's racecheck tool may see it",
    Kind.BARRIER_DIVERGENCE: "is undefined; compute-sanitizer's synccheck tool may see it",
    Kind.OUT_OF_BOUNDS_READ: "shows only if the value that is read changes the result",
    Kind.UNINITIALISED_READ: "depends on what the memory happens to hold",
    Kind.OUT_OF_BOUNDS_WRITE: "shows only if it lands near a tensor, and not in shared memory",
    Kind.UNWRITTEN_OUTPUT: "is hidden where a new array happens to hold the right values",
}


def script_for(file: Path) -> str:
    with np.errstate(all="ignore"), inside_a_test():
        return _Script(file).text()


class _Script:
    def __init__(self, file: Path) -> None:
        self._stored = stored = reproducer.load(file)
        self._target = stored_target(stored, file)
        self._op = op = targets.load(self._target)
        if len(stored.case.calls) > 1:
            raise CannotCheck("a script cannot yet hold a case of several calls")
        self._job = job = stored_job(op, stored.case.calls[-1])
        self._library = op.framework or "cupy"
        self._on_gpu = stored.place != "cpu"
        if (self._library, self._on_gpu) not in DIALECTS:
            raise CannotCheck(f"a script cannot run {self._library} arrays on {stored.place}")
        self._dialect = DIALECTS[self._library, self._on_gpu]
        count = len(job.call.buffers) + len(job.call.outputs) + 64
        variables = [f"{stem}{n}" for stem in _NUMBERED_VARIABLES.split() for n in range(count)]
        self._carrier = carrier = Carrier([*_VARIABLES.split(), *variables])
        self._kernels = Kernels(carrier)
        carrier.spellers[Kernel] = lambda kernel: self._kernels.name_of(kernel.source)
        if cupy := sys.modules.get("cupy"):  # by value, since its source is often read from a file
            carrier.spellers[cupy.RawKernel] = lambda kernel: (
                f"cupy.RawKernel{literal((kernel.code, kernel.name, kernel.options))}"
            )
        if language := sys.modules.get("triton.language"):
            carrier.spellers[language.constexpr] = lambda constant: (
                f"{carrier.library('triton.language', 'tl')}"
                f".constexpr({carrier.expression(constant.value)})"
            )
        carrier.library("numpy", "np")
        carrier.library(self._library, "np" if self._library == "numpy" else None)
        self._memory = Memory(job.call, carrier, self._dialect)
        self._verdicts = Verdicts(op, job, stored.element, carrier, self._memory)

    def text(self) -> str:
        body = "\n".join(f"    {line}".rstrip() for line in self._main())
        ending = ["main()"]
        if self._stored.repeats > 1 or self._stored.kind == Kind.RACE:
            ending = [f"for _ in range({max(self._stored.repeats, 20)}):", "    main()"]
        if self._stored.kind == Kind.HANG:
            watchdog = self._carrier.library("faulthandler")
            ending.insert(0, f"{watchdog}.dump_traceback_later({_HANG_SECONDS}, exit=True)")
        ending.append('print("The fault did not show.")')
        blocks = [*self._carrier.definitions, f"def main():\n{body}", "\n".join(ending)]
        self._kernels.refuse_setting("\n".join(blocks))
        used = [name for name in ("cupy", "ml_dtypes") if any(f"{name}." in b for b in blocks)]
        imports = "\n".join(sorted(self._carrier.imports | {f"import {name}" for name in used}))
        return f"{self._heading()}\n{imports}\n\n\n" + "\n\n\n".join(blocks) + "\n"

    def _heading(self) -> str:
        stored = self._stored
        lines = [
            "Exits with a non-zero status, and says what is wrong, while the fault is there.",
            "",
            f"{self._target.name}: {stored.kind} on {stored.place}",
            stored.message,
        ]
        if self._op.framework:
            lines.append(
                f"Exported with {self._library} {import_module(self._library).__version__}."
            )
        if stored.place.startswith("emulator") and Kind(stored.kind) in _MAY_NOT_SHOW:
            why = _MAY_NOT_SHOW[Kind(stored.kind)]
            lines.append(f"An emulator found this, and it may not show on a GPU: it {why}.")
        elif re.search(r"\bread the gap\b", stored.message):
            lines.append("This stray read may not show on a GPU, unless it changes the result.")
        if self._job.call.is_far_flung:
            lines.append(f"Its views span {sum(self._job.call.buffers) / 2**30:.2g} GiB.")
        return comment("\n".join(lines))

    def _main(self) -> Iterator[str]:
        memory, case = self._memory, self._job.call
        looks_for_strays = self._stored.kind in _STRAY_WRITES
        yield from memory.build()
        yield from self._verdicts.before_the_call()
        if looks_for_strays:
            yield from memory.snapshot()
        yield from memory.upload()
        if self._op.framework:
            yield "tensors = {"
            for name in memory.views:
                if name in case.tensors or self._op.takes_out or case.is_backward:
                    yield f"    {name!r}: {memory.operand(name)},"
            yield "}"
        yield ""
        if self._job.expectation.refusal:
            yield from self._refusal()
            return
        yield from (
            self._on_a_late_stream() if self._stored.kind == Kind.WRONG_STREAM else self._call()
        )
        if self._dialect.synchronise:
            yield self._dialect.synchronise
        yield ""
        written = sorted({view.buffer for view in case.outputs})
        yield from memory.download(memory.buffers if looks_for_strays else written)
        if looks_for_strays:
            yield from memory.require_no_stray_write()
        for position in range(len(self._job.expectation.results)):
            yield from self._verdicts.require(position, *self._got(position))

    def _call(self) -> Iterator[str]:
        op, job = self._op, self._job

        def operand(name: str) -> Code:
            return Code(f"tensors[{name!r}]")

        if not op.framework:
            yield from self._launches()
        elif op.backward == AUTOGRAD and job.call.is_backward:
            arguments = arguments_of(op, job, operand)
            incoming = arguments.pop(INCOMING)
            yield f"leaves = {literal([operand(n) for n in differentiated(op, job.call.inputs)])}"
            yield f"incoming = {literal(list(incoming) if type(incoming) is tuple else [incoming])}"
            call = self._carrier.call(op.function, (), arguments)
            yield from (line.format(call=call) for line in self._dialect.autograd)
        else:
            yield f"returned = {self._bound_call(operand)}"
            if not job.call.outputs:
                yield "returned = returned if isinstance(returned, (tuple, list)) else [returned]"

    def _launches(self) -> Iterator[str]:
        try:
            recording = record(self._op, self._job)
        except LauncherFailed as failure:
            try:
                yield self._bound_call(self._memory.tensor)
            except CannotCheck as error:
                raise CannotCheck(f"the launcher itself {failure}, and {error}") from None
        else:
            yield "# The launches that the launcher made for this case."
            yield from [*recording.lines(self._kernels, self._job.call.scratch_poison)] or ["pass"]

    def _bound_call(self, operand: Callable[[str], str]) -> str:
        bound = bind(self._op, self._job, lambda name: Code(operand(name)))
        return self._carrier.call(bound.func, bound.args, bound.keywords)

    def _refusal(self) -> Iterator[str]:
        expectation = self._job.expectation
        yield "try:"
        yield from (f"    {line}" for line in self._call())
        yield f"except {self._carrier.expression(self._op.raises[expectation.refusal_position])}:"
        yield "    return"
        yield f"raise SystemExit({f'accepted, where the reference raises {expectation.refusal}'!r})"

    def _on_a_late_stream(self) -> Iterator[str]:
        dialect, buffers = self._dialect, self._memory.buffers
        if not dialect.side_stream:
            raise CannotCheck(
                f"a script cannot give {self._library} on {self._stored.place} a stream"
            )
        yield from self._call()
        yield "# Again, now compiled. Work on any other stream overtakes the delay, and sees zeros."
        yield from self._memory.upload("late")
        yield from (f"memory{n}[:] = 0" for n in buffers)
        yield dialect.synchronise
        yield f"with {dialect.side_stream}:"
        yield "    " + dialect.delay.format(delay_source=repr(_DELAY_SOURCE.read_text()))
        yield from (f"    memory{n}[:] = late{n}" for n in buffers)
        yield from (f"    {line}" for line in self._call())

    def _got(self, position: int) -> tuple[str, DType]:
        """An expression for one output in numpy, and its dtype."""
        case, expectation = self._job.call, self._job.expectation
        if case.outputs:
            name = numbered("out", position, len(case.outputs))
            return self._memory.on_host(name, "after"), case.outputs[position].dtype
        # A reference often widens, and the op's own result then follows its narrowest input.
        dtype = expectation.dtypes[position]
        if is_inexact(dtype) and dtype.kind != "c" and not case.is_backward:
            floats = [v.dtype for v in case.views() if is_inexact(v.dtype) and v.dtype.kind != "c"]
            dtype = min([dtype, *floats], key=lambda each: each.itemsize)
        is_bfloat16 = dtype_name(dtype) == "bfloat16"
        template = self._dialect.bfloat16_to_numpy if is_bfloat16 else self._dialect.to_numpy
        got = template.format(array=f"returned[{position}]")
        at_least = self._carrier.expression(snippets.at_least)
        return f"{at_least}({got}, {dtype_literal(dtype)})", dtype
