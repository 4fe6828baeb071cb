"""The script for one reproducer: what script.py.jinja is filled with."""

import re
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from kernelvet.compiler.forking import in_a_fork
from kernelvet.cudart.library import Library, Member
from kernelvet.export import cuda_code, examples, runtime
from kernelvet.export.expected import Expected
from kernelvet.export.literals import MOST_LISTED, Code, comment, dtype_literal, literal, spaced
from kernelvet.export.namespace import Namespace
from kernelvet.export.recording import LauncherFailed, Recording
from kernelvet.harness.invoke import arguments_of, bind
from kernelvet.harness.stand_in import Showing, showing_gpu
from kernelvet.isolation import targets
from kernelvet.library.kernel import Kernel
from kernelvet.model.case import INCOMING, Operand
from kernelvet.model.dtypes import FLOAT8_DTYPES
from kernelvet.model.errors import CannotCheck
from kernelvet.model.fill import Fill
from kernelvet.model.finding import Kind
from kernelvet.model.job import Job
from kernelvet.model.op import AUTOGRAD, Op
from kernelvet.model.place import gpu_place
from kernelvet.model.tensor import Tensor
from kernelvet.oracle.gradient import differentiated
from kernelvet.reports import reproducer
from kernelvet.search.replay import stored_job, stored_target
from kernelvet.strategies.engine import inside_a_test

_TEMPLATE_NAMES = (
    "upload download as_tensor to_numpy gradients on_a_late_stream last_call "
    "views lay_out host memory tensors returned after got expected tolerance"
)


def script_for(file: Path) -> str:
    with np.errstate(all="ignore"), inside_a_test(), showing_gpu(Showing.IN_PYTHON_IF_NO_GPU):
        stored = reproducer.load(file)
        if any(call.partial for call in stored.case.calls):
            raise CannotCheck("a script cannot hold a case that was only run in part")
        target = stored_target(stored, file)
        op, home = targets.load(target), vars(targets.module_of(target))
        jobs = [stored_job(op, call) for call in stored.case.calls]
        if op.framework:
            return _Script(stored, op, home).text(jobs)
        try:
            return in_a_fork(lambda: _Script(stored, op, home, is_recorded=True).text(jobs))
        except (LauncherFailed, ChildProcessError) as error:
            failure = str(error) or "crashed or hung"
        try:
            return _Script(stored, op, home).text(jobs)
        except CannotCheck as error:
            raise CannotCheck(f"the launcher itself {failure}, and {error}") from None


class _Script:
    """The template's `script`. With `is_recorded` it holds the launches, and not the launcher."""

    def __init__(
        self, stored: reproducer.Reproducer, op: Op, home: dict[str, Any], is_recorded: bool = False
    ) -> None:
        self._stored, self._op, self.is_recorded = stored, op, is_recorded
        self.namespace = namespace = Namespace(_TEMPLATE_NAMES.split(), home)
        namespace.converters[Kernel] = partial(cuda_code.kernel_in, namespace)
        namespace.converters[Library] = partial(cuda_code.library_in, namespace)
        namespace.converters[Member] = partial(cuda_code.function_in, namespace)
        if torch := op.framework == "torch" and sys.modules["torch"]:
            namespace.converters[torch.Tensor] = partial(examples.tensor_in, namespace)
            namespace.converters[torch.nn.Module] = partial(examples.module_in, namespace)
            namespace.converters[torch.dtype] = str
            namespace.converters[torch.device] = lambda device: f"torch.device({str(device)!r})"
        if cupy := sys.modules.get("cupy"):
            namespace.converters[cupy.RawKernel] = lambda kernel: (
                namespace.by_statement(kernel)
                or (f"cupy.RawKernel{literal((kernel.code, kernel.name, kernel.options))}")
            )
        if tl := sys.modules.get("triton.language"):
            namespace.converters[tl.constexpr] = lambda constant: (
                f"{namespace.imported('import triton.language', 'tl')}"
                f".constexpr({namespace.expression(constant.value)})"
            )

    def text(self, jobs: list[Job]) -> str:
        stored, op, namespace = self._stored, self._op, self.namespace
        library, on_gpu = op.framework or "cupy", stored.place != "cpu"
        if (library, on_gpu) in (("numpy", True), ("cupy", False)):
            raise CannotCheck(f"a script cannot run {library} arrays on {stored.place}")
        if stored.kind == Kind.WRONG_STREAM and (library == "paddle" or not on_gpu):
            raise CannotCheck(f"a script cannot give {library} on {stored.place} a stream")
        namespace.imported("import numpy", "np")
        namespace.imported(f"import {library}", "np" if library == "numpy" else library)
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("kernelvet", "."),
            extensions=["jinja2.ext.do"],
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters.update(code=namespace.expression, dtype=dtype_literal)
        environment.filters.update(comment=comment, spaced=spaced)
        *earlier, last = jobs
        positions = range(len(last.expectation.results))
        text = environment.get_template("export/script.py.jinja").render(
            {"script": self, "stored": stored, "op": op, "last": last, "runtime": runtime},
            Tensor=Tensor,
            gpu_place=gpu_place,
            earlier=earlier,
            ml_dtypes=("bfloat16", *FLOAT8_DTYPES),
            library=library,
            on_gpu=on_gpu,
            version=op.framework and import_module(library).__version__,
            uses_triton=op.framework == "torch" and "triton" in sys.modules,
            results=[Expected(op, last, n, stored.element, namespace) for n in positions],
            clobbered=list(filter(op.may_destroy, last.call.tensors)),
        )
        if re.search(r"\blaunch_\w+\.set\(", text):  # only kernelvet converts values for a variable
            raise CannotCheck("cannot export a function that calls a kv.Kernel's set()")
        return text

    def values(self, operand: Operand) -> str:
        """Listed, or else made by the operand's recipe."""
        fill, shape, dtype = operand.fill, operand.layout.shape, operand.dtype
        if operand.layout.size <= MOST_LISTED or not isinstance(fill, Fill):
            return literal(operand.values())
        if fill.low == fill.high and fill.pattern in ("ramp", "integers", "uniform"):
            return f"np.full({shape}, {literal(fill.values((), dtype))})"
        if fill.pattern == "ramp" and dtype.kind != "c" and max(-fill.low, fill.high) < 2**53:
            low, width = int(fill.low), int(fill.high) - int(fill.low) + 1
            skip = int(fill.values((), np.dtype(np.int64))) - low
            ramp = f"(np.arange({operand.layout.size}) + {skip}) % {width} + {low}"
            return f"({ramp}).astype({dtype_literal(dtype)}).reshape({shape})"
        recipe = self.namespace.call(Fill, fill.pattern, fill.seed, fill.low, fill.high)
        return f"{recipe}.values({shape}, {literal(dtype)})"

    def call(self, job: Job, may_raise: tuple[type[Exception], ...] = ()) -> list[str]:
        """The lines that call the op."""
        op, call = self._op, self.namespace.call

        def tensor(name: str) -> Any:
            return Code(f"tensors[{name!r}]")

        if self.is_recorded:
            return Recording(job, self.namespace).lines(op, may_raise)
        if op.backward == AUTOGRAD and job.call.is_backward:
            arguments = arguments_of(op, job, tensor)
            incoming = call(runtime.listed, arguments.pop(INCOMING))
            leaves = literal([tensor(name) for name in differentiated(op, job.call.inputs)])
            forward = self._call(partial(op.function, **arguments))
            return [f"returned = gradients(lambda: {forward}, {leaves}, {incoming})"]
        return [f"returned = {self._call(bind(op, job, tensor))}"]

    def _call(self, bound: partial[Any]) -> str:
        if not hasattr(bound.func, "origin"):
            return self.namespace.call(bound.func, *bound.args, **bound.keywords)
        device = "cpu" if self._stored.place == "cpu" else "cuda"
        return examples.example_call(self.namespace, self._op, bound.keywords, device)
