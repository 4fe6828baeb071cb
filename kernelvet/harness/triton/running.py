"""One call of an op that uses Triton, on a GPU or on the emulator."""

import functools
import inspect
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn

import torch
from triton import knobs
from triton.compiler import CompiledKernel
from triton.compiler.errors import CompilationError, CompileTimeAssertionFailure
from triton.runtime.cache import triton_key as triton_key
from triton.runtime.errors import OutOfResources
from triton.runtime.jit import JITFunction

from kernelvet.backends import watchdog
from kernelvet.cudart.api.streams import stream_of
from kernelvet.cudart.ordering import ordering
from kernelvet.cudart.session import session
from kernelvet.harness.patching import patched
from kernelvet.harness.refusals import StaticRefusal, raising_module
from kernelvet.harness.triton.autotuning import autotuner_classes, run_with_chosen_config
from kernelvet.harness.triton.compiling import compile_kernel
from kernelvet.harness.triton.driver import launching_wrapped_kernels
from kernelvet.harness.triton.launcher import as_launch, function_on_gpu
from kernelvet.harness.triton.variants import Variants
from kernelvet.harness.workspace import GuardedWorkspace
from kernelvet.model.errors import CannotCheck, NeedsKernels
from kernelvet.model.finding import Finding, KernelFault, Kind, SourceLine, Uncompiled
from kernelvet.model.job import Job
from kernelvet.model.op import Op

_run_kernel = JITFunction.run
_load = CompiledKernel._init_handles
_launcher = CompiledKernel.run.fget
_variants: dict[int, Variants] = {}  # by id: equal sources in two files hash alike


@contextmanager
def running(op: Op, job: Job, workspace: GuardedWorkspace) -> Iterator[None]:
    """In a thorough job, each kernel is specialised just as it would be outside a check."""
    if knobs.runtime.interpret:
        raise CannotCheck("TRITON_INTERPRET is set, so Triton would compile no kernel to check")
    call = _Launches(workspace, job)
    with ExitStack() as stack:
        enter = stack.enter_context
        enter(patched(JITFunction, run=_method(call.run), _do_compile=_method(call.compile)))
        enter(launching_wrapped_kernels())
        for tuner in autotuner_classes():
            tuned = functools.partial(run_with_chosen_config, job.call, workspace, tuner.run)
            enter(patched(tuner, run=_method(tuned)))
        if call.emulated:
            enter(patched(CompiledKernel, run=property(_ordering_launcher)))
        else:
            launcher = property(call.counting_launcher)
            enter(patched(CompiledKernel, run=launcher, _init_handles=_load_off_the_clock))
        try:
            yield
        except OutOfResources as error:
            raise KernelFault(Finding(Kind.INVALID_LAUNCH, f"Triton: {error}")) from None
        except Exception as error:
            if (finding := call.uncompiled.get(error)) is None:
                raise
            if op.example and issubclass(StaticRefusal, op.rejects) and _is_failed_check(error):
                raise StaticRefusal(finding.message).with_traceback(error.__traceback__) from None
            raise KernelFault(finding) from None


def _method(function: Any) -> Any:
    """`function`, taking as its first argument the object that it is looked up on."""
    return lambda *args, **kwargs: function(*args, **kwargs)


def _load_off_the_clock(compiled: Any) -> None:
    if compiled.module is None:
        with watchdog.paused():  # Triton may run a C compiler here
            _load(compiled)


def _ordering_launcher(compiled: Any) -> Any:
    if not ordering.has_other_streams:
        return _launcher(compiled)
    return functools.partial(_launch_on_current_stream, compiled)


def _launch_on_current_stream(compiled: Any, *args: Any) -> None:
    now, current = session(), torch.cuda.current_stream()
    assert now.machine
    stream = getattr(current, "ordered", None) or stream_of(current.cuda_stream)
    work = ordering.submit(compiled.metadata.name, stream)
    _launcher(compiled)(*args)
    pointers = [x.data_ptr().to_bytes(8, "little") for x in args if isinstance(x, torch.Tensor)]
    now.stream_checks.check_launch(work, pointers, now.machine)


class _Launches:
    """Stands between Triton and its driver for one call of the op."""

    def __init__(self, workspace: GuardedWorkspace, job: Job) -> None:
        self._workspace = workspace
        self._job = job
        self.emulated = not workspace.backend.place.is_gpu
        self.uncompiled: dict[Exception, Uncompiled] = {}

    def run(self, kernel: Any, /, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        place = self._workspace.backend.place
        if self.emulated and not place.is_emulator:
            self._give_up(
                NeedsKernels(f"{kernel.__name__} is a Triton kernel, which {place} cannot run")
            )
        with watchdog.paused():  # on a GPU, the first use of Triton's driver compiles C
            if id(kernel) not in _variants:
                _variants[id(kernel)] = Variants(kernel)
            variants = _variants[id(kernel)]
            specialise = self._job.thorough or variants.may_specialise(
                args, kwargs, self._job.may_specialise
            )
        if not specialise:
            kernel, self._workspace.activity.is_specialised = variants.general, False
        return _run_kernel(kernel, *args, grid=grid, warmup=warmup, **kwargs)

    def compile(self, kernel: Any, *args: Any) -> Any:
        self._workspace.activity.has_compiled = True
        try:
            return compile_kernel(kernel, *args, emulated=self.emulated)
        except CannotCheck:
            raise
        except OSError as error:  # a full disk, or no C compiler: nothing to do with the kernel
            self._give_up(CannotCheck(f"Triton could not compile {kernel.__name__}: {error}"))
        except Exception as error:  # it goes on as it is, since the op may expect it
            self.uncompiled[error] = _as_finding(kernel, error)
            raise

    def _give_up(self, error: CannotCheck) -> NoReturn:
        """A wrapper that catches it and falls back to PyTorch must not pass."""
        self._workspace.failure = self._workspace.failure or error
        raise error from None

    def counting_launcher(self, compiled: Any) -> Any:
        return functools.partial(self._launch_on_gpu, compiled)

    def _launch_on_gpu(self, compiled: Any, *args: Any) -> None:
        launcher = _launcher(compiled)
        if launch := as_launch(compiled.metadata, args[:3], function_on_gpu(compiled)):
            self._workspace.count(launch)
        launcher(*args)


def _as_finding(kernel: Any, error: Exception) -> Uncompiled:
    lines: tuple[SourceLine, ...] = ()
    if isinstance(error, CompilationError) and hasattr(error.node, "lineno"):
        # Triton numbers lines from the `def`, and Python from the first decorator.
        source, start = inspect.getsourcelines(kernel.fn)
        start += next(n for n, line in enumerate(source) if line.lstrip().startswith("def "))
        lines = (SourceLine(kernel.fn.__code__.co_filename, start + error.node.lineno - 1),)
    cause = _root_cause(error)
    reason = getattr(cause, "error_message", None) or str(cause) or type(cause).__name__
    return Uncompiled(Kind.EXCEPTION, f"Triton cannot compile {kernel.__name__}: {reason}", lines)


def _root_cause(error: BaseException) -> BaseException:
    return error if error.__cause__ is None else _root_cause(error.__cause__)


def _is_failed_check(error: Exception) -> bool:
    """A `static_assert`, or a rule such as that of `tl.arange`. A type error is neither."""
    cause = _root_cause(error)
    is_a_rule = raising_module(cause).startswith(("triton.language", "triton._utils"))
    return isinstance(cause, CompileTimeAssertionFailure) or (
        is_a_rule and isinstance(cause, AssertionError | ValueError)
    )
