"""Branches, calls and ways to stop."""

from typing import cast

from kernelvet.emulator.abi import Event, Registers
from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.ptx import operands
from kernelvet.emulator.ptx.syntax import Declaration, Function, Label
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.checked import CheckedFunction
from kernelvet.emulator.translation.function import FunctionTranslator, by_value, signature
from kernelvet.emulator.translation.table import Operation, instruction


@instruction("bra", "uni")
def branch(code: FunctionTranslator, operation: Operation) -> None:
    target = code.block_of(*operation.take(1))
    if not code.instruction.guard:
        code.builder.branch(target)
        return
    taken = code.read(code.instruction.guard, "pred")
    code.on_branch(taken)
    onward = code.target.append_basic_block()
    code.builder.cbranch(taken, target, onward)
    code.builder.position_at_end(onward)
    code.on_block()


@instruction("brx", "idx uni")
def branch_by_index(code: FunctionTranslator, operation: Operation) -> None:
    index, name = operation.take(2)
    listed = code.find(name)
    if not isinstance(listed, Label) or not listed.targets:
        raise MalformedPtx(f"{name} is not a list of branch targets")
    blocks = [code.block_of(target) for target in listed.targets]
    cases = [(llvm.constant(number, 32), block) for number, block in enumerate(blocks[:-1])]
    code.builder.switch(code.read(index, "u32"), blocks[-1], cases)


@instruction("call", "uni")
def call(code: FunctionTranslator, operation: Operation) -> None:
    texts = list(operation.take(1, 4))
    results = _parameters(code, texts.pop(0)) if texts[0].startswith("(") else []
    name = texts[0]
    arguments = _parameters(code, texts[1]) if texts[1].startswith("(") else []
    if not name or len(results) > 1:
        raise MalformedPtx("expected a function and at most one result")
    builder = code.builder
    words = [
        llvm.resize(builder, llvm.load(builder, code.storage(argument), bits=8 * argument.size), 64)
        if by_value(argument)
        else builder.ptrtoint(code.storage(argument), llvm.WORD)
        for argument in arguments
    ]
    words += [builder.ptrtoint(code.storage(r), llvm.WORD) for r in results if not by_value(r)]
    callee = code.find(name)
    if not isinstance(callee, Function):
        returned = code.call_indirectly(
            code.read(name, "u64"), words, signature(results, arguments)
        )
    elif signature(results, arguments) == signature(callee.results, callee.parameters):
        returned = code.call(callee, words)
    else:
        raise MalformedPtx(f"the arguments do not match the parameters of {name}")
    for result in filter(by_value, results):
        llvm.store(builder, returned, code.storage(result))


def _parameters(code: FunctionTranslator, group: str) -> list[Declaration]:
    found = [code.find(name) for name in operands.members(group)]
    parameters = [p for p in found if isinstance(p, Declaration) and p.space == "param"]
    if len(parameters) != len(found) or not set(parameters).isdisjoint(code.function.parameters):
        raise MalformedPtx(f"{group} must name the call's own .param variables")
    return parameters


@instruction("ret", "uni")
def return_(code: FunctionTranslator, operation: Operation) -> None:
    operation.take(0)
    if code.function.is_entry and code.module.has_clusters:
        _note_exit(cast(CheckedFunction, code))
    code.builder.branch(code.epilogue.block)


@instruction("exit")
def exit_(code: CheckedFunction, operation: Operation) -> None:
    if not code.function.is_entry:
        _note_exit(code)
        code.runtime("exit")
    return_(code, operation)


def _note_exit(code: CheckedFunction) -> None:
    llvm.store(code.builder, code.site(), code.state, Registers.exit_site.offset)


@instruction("trap brkpt")
def trap(code: CheckedFunction, operation: Operation) -> None:
    code.signal(Event.TRAP)
    return_(code, operation)


@instruction("nanosleep")
def sleep(code: CheckedFunction, operation: Operation) -> None:
    code.runtime("sleep")


@instruction("griddepcontrol", "wait launch_dependents")
@instruction("setmaxnreg", "inc dec sync aligned")
def do_nothing(code: CheckedFunction, operation: Operation) -> None:
    """Each launch ends before the next starts, and a thread has all the registers that it names."""
