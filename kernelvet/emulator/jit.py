"""LLVM IR to object code, and object code into this process."""

import functools
import hashlib
from pathlib import Path
from typing import Any

import llvmlite
from llvmlite import binding

from kernelvet.emulator import arithmetic


@functools.cache
def fingerprint() -> tuple[str, ...]:
    """All that decides the object code, other than the PTX."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*")):
        if path.suffix in (".py", ".cu", ".cuh", ".ll"):
            digest.update(path.read_bytes())
    return digest.hexdigest(), llvmlite.__version__, *_processor()


@functools.cache
def _processor() -> tuple[str, str]:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    binding.initialize_native_asmparser()
    arithmetic.link()
    return binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


def _target_machine(level: int) -> Any:
    cpu, features = _processor()
    target = binding.Target.from_triple(binding.get_process_triple())
    # Large, because LLVM maps each section wherever it fits, and may abort if they are 2 GB apart.
    return target.create_target_machine(cpu, features, level, reloc="static", codemodel="large")


def compile_object(text: str, optimise: bool, library: str = "") -> bytes:
    """`library` is more IR, which defines functions that `text` declares."""
    machine = _target_machine(2 if optimise else 0)
    # A context of its own, so that types and constants are freed with the module.
    with binding.create_context() as context, binding.parse_assembly(text, context) as module:
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        if library:
            module.link_in(binding.parse_assembly(library, context))
        module.verify()
        if optimise:
            options = binding.create_pipeline_tuning_options(speed_level=2)
            options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
            passes = binding.create_pass_builder(machine, options)
            passes.getModulePassManager().run(module, passes)
        return bytes(machine.emit_object(module))


class Library:
    """Loaded object code, which stays in memory as long as this does."""

    def __init__(self, code: bytes) -> None:
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target_machine(0))
        self._code = code  # LLVM reads it in place
        self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()

    def address(self, symbol: str) -> int:
        return int(self._engine.get_function_address(symbol))
