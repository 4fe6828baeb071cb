"""Whole modules: a kernel with all that it reaches, or the runtime."""

from dataclasses import astuple
from typing import Any

from kernelvet.emulator import ir
from kernelvet.emulator.abi import Constant, Event, function_address
from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.manifest import Manifest
from kernelvet.emulator.ptx.operands import names_in
from kernelvet.emulator.ptx.parser import parse
from kernelvet.emulator.ptx.syntax import Function, Instruction
from kernelvet.emulator.translation import instructions, llvm  # noqa: F401
from kernelvet.emulator.translation.checked import CheckedFunction, Unit
from kernelvet.emulator.translation.exact import ExactFunction
from kernelvet.emulator.translation.function import FunctionTranslator, arity, signature
from kernelvet.emulator.translation.sources import Position, Sources
from kernelvet.emulator.translation.symbols import Symbols
from kernelvet.emulator.translation.table import unsupported

_MAPPING_CALLS = ("kv_map_to_rank", "kv_copy_bulk", "kv_load_box")
_RUNTIME_STACK = 48 << 10  # for the runtime's own calls, and a signal handler
_RECURSION_STACK = 1 << 20
_SPILL_BYTES = 16  # the most stack that one IR instruction needs


def translate_runtime(ptx: str) -> str:
    module, target = parse(ptx), ir.Module()
    for function in module.functions.values():
        if function.body is not None and not function.is_entry:
            declared = llvm.function(target, function.name, arity(function))
            declared.attributes = "noinline"  # NVRTC has inlined all that is meant to be
            declared.linkage = "" if function.name.startswith("kv_") else "internal"
            translator = FunctionTranslator(module, function, declared)
            translator.translate()
            translator.finish()
    return str(target)


def translate_kernel(ptx: str, entry_name: str, exact: bool = False) -> tuple[str, Manifest]:
    module = parse(ptx)
    entry = module.functions.get(entry_name)
    if not entry or not entry.is_entry or entry.body is None:
        known = ", ".join(f.name for f in module.functions.values() if f.is_entry) or "none"
        raise MalformedPtx(f"the PTX has no kernel {entry_name}; it has {known}")
    unit = Unit(module, ir.Module(), Symbols(module, entry), Sources(module))
    reached = _translate_reachable(unit, entry, ExactFunction if exact else CheckedFunction)
    for sizes, dispatcher in unit.dispatchers.items():
        _define_dispatcher(unit, sizes, dispatcher)

    instruction_count = sum(
        len(block.instructions) for f in unit.target.functions.values() for block in f.blocks
    )
    stack_bytes = _RUNTIME_STACK + _SPILL_BYTES * instruction_count
    stack_bytes += sum(function.reserved_bytes for function in reached.values())
    if recursive := _may_recurse(unit, reached):
        for function in recursive:
            reached[function].check_stack(stack_bytes)
        stack_bytes = 2 * stack_bytes + _RECURSION_STACK
    for translator in reached.values():
        translator.finish()

    maps_shared = not unit.target.functions.keys().isdisjoint(_MAPPING_CALLS)
    if maps_shared and len(unit.symbols.arrays["shared"]) > Constant.CLUSTER_SLOTS:
        raise unsupported(f"mapa or TMA with {Constant.CLUSTER_SLOTS} shared arrays or more")
    manifest = Manifest(
        parameter_sizes=[parameter.size for parameter in entry.parameters],
        max_block=list(entry.directives.get("maxntid", ())),
        required_block=list(entry.directives.get("reqntid", ())),
        required_cluster=list(entry.directives.get("reqnctapercluster", ())),
        max_cluster_blocks=list(entry.directives.get("maxclusterrank", ())),
        needs_cluster="explicitcluster" in entry.directives,
        maps_shared=maps_shared,
        stack_bytes=stack_bytes,
        static_shared_bytes=unit.symbols.static_shared_bytes,
        instruction_count=instruction_count,
        has_fences="kv_fence" in unit.target.functions,
        reads_grid_workspace=unit.symbols.reads_grid_workspace,
        variables=[astuple(variable) for variable in unit.symbols.variables],
        arrays=unit.symbols.arrays,
    )
    unit.sources.describe(manifest)
    return str(unit.target), manifest


def _pointer_targets(unit: Unit) -> list[Function]:
    """The functions that fit an indirect call, and whose address any part of the module takes."""
    functions = unit.module.functions.values()
    texts = [variable.initialiser for variable in unit.module.variables.values()]
    texts += [
        statement.operand_text
        for function in functions
        for statement in function.body or ()
        if isinstance(statement, Instruction) and statement.form.startswith("mov")
    ]
    named = set(names_in(" ".join(texts)))
    return [
        f
        for name, f in unit.module.functions.items()
        if name in named and f.body is not None and not f.is_entry
        if signature(f.results, f.parameters) in unit.dispatchers
    ]


def _translate_reachable(
    unit: Unit, entry: Function, translator: type[CheckedFunction]
) -> dict[Function, CheckedFunction]:
    reached: dict[Function, CheckedFunction] = {}
    pending: list[tuple[Function, Position | None]] = [(entry, None)]
    while pending:
        function, called_from = pending.pop()
        if function not in reached:
            reached[function] = translator(unit, function, called_from)
            reached[function].translate()
            pending += reversed(reached[function].callees.items())
        if not pending and unit.dispatchers:
            pending = [(f, None) for f in _pointer_targets(unit) if f not in reached]
    return reached


def _define_dispatcher(unit: Unit, sizes: object, dispatcher: Any) -> None:
    """A call through a pointer can reach only a function of the right signature."""
    dispatcher.linkage = "internal"
    address, *arguments = dispatcher.args
    entry, default, cases = dispatcher.append_basic_block(), dispatcher.append_basic_block(), []
    builder = ir.Builder(default)
    thread, site = arguments[-2:]
    builder.ret(llvm.call(builder, "kv_signal", thread, Event.BAD_CALL, address, 0, site))
    for target in dict.fromkeys(_pointer_targets(unit)):
        if signature(target.results, target.parameters) == sizes:
            builder.position_at_end(dispatcher.append_basic_block())
            cases.append((llvm.constant(function_address(target.name)), builder.block))
            builder.ret(builder.call(unit.declare(target), arguments))
    ir.Builder(entry).switch(address, default, cases)


def _may_recurse(unit: Unit, reached: dict[Function, CheckedFunction]) -> list[Function]:
    """The functions from which a cycle of calls can be reached."""
    targets = _pointer_targets(unit) if unit.dispatchers else []
    callees = {
        function: {*code.callees, *(targets if code.calls_indirectly else ())}
        for function, code in reached.items()
    }
    while ends := [function for function, called in callees.items() if not called & callees.keys()]:
        for function in ends:
            del callees[function]
    return [function for function in callees if not function.is_entry]
