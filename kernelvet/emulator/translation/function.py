"""One PTX function as plain host code. This is all that the runtime needs; kernels get more."""

from collections.abc import Sequence
from typing import Any

from kernelvet.emulator import arithmetic, ir
from kernelvet.emulator.errors import MalformedPtx, UnsupportedPtx
from kernelvet.emulator.ptx import operands
from kernelvet.emulator.ptx.flow import Flow
from kernelvet.emulator.ptx.syntax import (
    TYPE_BITS,
    Declaration,
    Function,
    Instruction,
    Label,
    Module,
    Scope,
)
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.llvm import Builder, Value
from kernelvet.emulator.translation.registers import RegisterFile, runs_under_guard
from kernelvet.emulator.translation.table import decode, unsupported

MAX_ARRAY_BYTES = 512 << 10  # CUDA's limit on a thread's local memory
_CARRY = Declaration("reg", "", "pred", 1, 0, "", False)


def by_value(parameter: Declaration) -> bool:
    """Other parameters are passed by address, and other results through a last argument."""
    return parameter.size in (1, 2, 4, 8)


def arity(function: Function) -> int:
    return len(function.parameters) + sum(not by_value(result) for result in function.results)


def signature(results: Sequence[Declaration], parameters: Sequence[Declaration]) -> object:
    """Equal for a call and a function that agree in the sizes of everything passed."""
    return tuple(r.size for r in results), tuple(p.size for p in parameters)


class FunctionTranslator:
    """Writes the IR of `function` into `target`. The instructions' handlers call it `code`."""

    def __init__(self, module: Module, function: Function, target: Any) -> None:
        self.module, self.function, self.target = module, function, target
        self.prologue = ir.Builder(target.append_basic_block())
        self.builder = ir.Builder(target.append_basic_block())
        self.epilogue = ir.Builder(target.append_basic_block())
        self.body = _without_unused_labels(function.body or [])
        self.flow = Flow(self.body)
        self.registers = RegisterFile(self.body, self.prologue, self.builder, module.debug)
        self.instruction = Instruction("", "", "", Scope(None), None, 0)
        self.reserved_bytes = 0
        self._blocks = {s: target.append_basic_block() for s in self.body if isinstance(s, Label)}
        self._passed: set[Label] = set()
        self._storage: dict[object, Value] = {}

    def translate(self) -> None:
        """Translate the body. The prologue and epilogue stay open until `finish`."""
        self.bind_parameters()
        self.on_block()
        for statement in self.body:
            if isinstance(statement, Label):
                self.on_label()
                self._passed.add(statement)
                self._enter(self._blocks[statement])
                self.on_block()
            elif not self.builder.block.is_terminated:
                self.instruction = statement
                try:
                    self._translate_guarded(statement)
                except (MalformedPtx, UnsupportedPtx) as error:
                    text = " ".join(f"{statement.form} {statement.operand_text}".split())[:120]
                    raise type(error)(f"{self.where()}: {error}, in `{text}`") from None
        if not self.builder.block.is_terminated:
            self.on_label()
            self.builder.branch(self.epilogue.block)

    def finish(self) -> None:
        self.prologue.branch(self.target.blocks[1])
        result = llvm.constant(0)
        for declared in filter(by_value, self.function.results):
            result = llvm.load(self.epilogue, self.storage(declared), bits=8 * declared.size)
        self.epilogue.ret(llvm.resize(self.epilogue, result, 64))

    def where(self) -> str:
        return f"PTX line {self.instruction.ptx_line}"

    def _enter(self, block: Any) -> None:
        if not self.builder.block.is_terminated:
            self.builder.branch(block)
        self.builder.position_at_end(block)
        self.registers.start_run()

    def _translate_guarded(self, instruction: Instruction) -> None:
        self.on_instruction()
        if not runs_under_guard(instruction):
            self._translate(instruction)
            return
        guarded, after = self.target.append_basic_block(), self.target.append_basic_block()
        self.builder.cbranch(self.read(instruction.guard, "pred"), guarded, after)
        self._enter(guarded)
        self._translate(instruction)
        self._enter(after)

    def _translate(self, instruction: Instruction) -> None:
        texts = operands.split(instruction.operand_text)
        if decoded := decode(instruction.form, texts):
            handler, operation = decoded
            handler(self, operation)
            return
        sources = [member for text in texts[1:] for member in operands.members(text)]
        semantics = arithmetic.lookup(instruction.form, len(sources))
        if not semantics:
            raise unsupported(instruction.form)
        if not texts:
            raise MalformedPtx("expected operands")
        values = [self.read(*pair) for pair in zip(sources, semantics.sources, strict=True)]
        if semantics.reads_carry:
            values.append(self.registers.read(_CARRY, ""))
        results = semantics.emit(self.builder, values)
        if semantics.writes_carry:
            self.registers.write(_CARRY, "", results.pop())
        destinations = operands.members(texts[0])
        if not 1 <= len(destinations) <= len(results):
            raise MalformedPtx("wrong number of destinations")
        for destination, result, kind in zip(
            destinations, results, semantics.results, strict=False
        ):
            self.write(destination, result, signed=kind[0] == "s")
        if instruction.form.startswith("set"):
            self.on_comparison(sources, semantics.sources[0])

    def compute(self, form: str, *values: Value) -> Value:
        """What a register-to-register instruction makes of these values."""
        semantics = arithmetic.lookup(form, len(values))
        if not semantics or [TYPE_BITS[t] for t in semantics.sources] != [
            v.type.width for v in values
        ]:
            raise unsupported(self.instruction.form)
        return semantics.emit(self.builder, values)[0]

    # Operands

    def find(self, name: str) -> Declaration | Label | Function | None:
        found = self.instruction.scope.find(name)
        return found or self.module.variables.get(name) or self.module.functions.get(name)

    def value_of(self, text: str) -> Value:
        """A register at its own width, or the address of a name."""
        name, offset = text, 0
        if not (found := self.find(name)):
            if (special := self.special_register(text)) is not None:
                return special
            name, offset = operands.name_and_offset(text)
            found = self.find(name)
        if found is None or isinstance(found, Label):
            raise MalformedPtx(f"{name or text} is not declared")
        if isinstance(found, Function) or found.space != "reg":
            address = self.address_of(found)
            return self.builder.add(address, llvm.constant(offset)) if offset else address
        if found.count != 1 or offset:
            raise unsupported(f"the operand {text}")
        return self.registers.read(found, name)

    def read(self, text: str, type_name: str) -> Value:
        bits = TYPE_BITS[type_name]
        if operands.is_literal(text):
            return llvm.constant(operands.literal_bits(text, type_name), bits)
        if text[0] == "!" and type_name == "pred" and text[1:].strip():
            return self.builder.not_(self.read(text[1:].strip(), type_name))
        value = self.value_of(text)
        if value.type.width < bits or (bits == 1) != (value.type.width == 1):
            raise MalformedPtx(f"{text} cannot hold a .{type_name}")
        return llvm.resize(self.builder, value, bits)

    def write(self, name: str, value: Value, signed: bool = False) -> None:
        if name == "_":
            return
        found = self.find(name)
        if not isinstance(found, Declaration) or found.space != "reg":
            raise MalformedPtx(f"{name} is not a register")
        bits = TYPE_BITS[found.type]
        if bits < value.type.width or (bits == 1) != (value.type.width == 1):
            raise MalformedPtx(f"{name} cannot hold {value.type.width} bits")
        self.registers.write(found, name, llvm.resize(self.builder, value, bits, signed))

    def address(self, text: str, space: str) -> Value:
        """The generic address of `[name+offset]` in this space."""
        name, offset = operands.address(text)
        value = llvm.resize(self.builder, self.value_of(name), 64) if name else llvm.constant(0)
        if offset:
            value = self.builder.add(value, llvm.constant(offset))
        found = self.find(name)
        if isinstance(found, Declaration) and found.space != "reg":
            space = found.space
        return self.to_generic(value, space)

    # Control flow

    def block_of(self, name: str) -> Any:
        label = self.find(name)
        if not isinstance(label, Label) or label not in self._blocks:
            raise MalformedPtx(f"there is no label {name}")
        if label in self._passed:
            self.on_backward_jump()
        return self._blocks[label]

    # Parameters

    def bind_parameters(self) -> None:
        function = self.function
        declared = (*function.parameters, *(r for r in function.results if not by_value(r)))
        if len(function.results) > 1 or any(
            d.space != "param" for d in (*declared, *function.results)
        ):
            raise unsupported(f"the calling convention of {function.name}")
        for parameter, word in zip(declared, self.target.args, strict=False):
            if by_value(parameter):
                llvm.store(self.prologue, word, self.storage(parameter))
            else:
                self.bind(parameter, self.prologue.inttoptr(word, llvm.POINTER))

    def bind(self, parameter: Declaration, pointer: Value) -> None:
        self._storage[parameter] = pointer

    def storage(self, declared: Declaration) -> Value:
        """Host memory for a parameter or a local array. Calls share that of their arguments."""
        key = (declared.name, declared.size) if declared.space == "param" else declared
        if declared not in self._storage:
            if key not in self._storage:
                self._storage[key] = self.reserve(declared.size)
                if declared.space == "param" and declared.count > 1:  # so that padding replays
                    llvm.call(self.prologue, "memset", self._storage[key], 0, declared.size)
            self._storage[declared] = self._storage[key]
        return self._storage[declared]

    def reserve(self, size: int, extra: int = 0) -> Value:
        if size > MAX_ARRAY_BYTES:
            raise unsupported(f"{size} bytes of local memory; a GPU allows {MAX_ARRAY_BYTES}")
        words = (size + extra) // 8 + 1
        self.reserved_bytes += 8 * words
        return self.prologue.alloca(ir.array(llvm.WORD, words) if size > 8 or extra else llvm.WORD)

    # What checked code does differently

    def special_register(self, name: str) -> Value | None:
        return None

    def address_of(self, symbol: Declaration | Function) -> Value:
        if isinstance(symbol, Function):
            callee = llvm.function(self.target.module, symbol.name, arity(symbol))
            return self.builder.ptrtoint(callee, llvm.WORD)
        if symbol.space not in ("local", "param"):
            raise unsupported(f"the variable {symbol.name} in host code")
        return self.builder.ptrtoint(self.storage(symbol), llvm.WORD)

    def to_generic(self, address: Value, space: str) -> Value:
        return address

    def from_generic(self, address: Value, space: str) -> Value:
        return address

    def readable(self, address: Value, size: int, mode: int, untested: bool = False) -> Value:
        """A host pointer to the bytes at a generic address."""
        return self.builder.inttoptr(address, llvm.POINTER)

    def store(self, address: Value, values: list[Value], mode: int) -> None:
        store_all(self.builder, values, self.builder.inttoptr(address, llvm.POINTER))

    def call(self, callee: Function, words: Sequence[Value]) -> Value:
        return llvm.call(self.builder, callee.name.removeprefix("host_"), *words)

    def call_indirectly(self, address: Value, words: Sequence[Value], sizes: object) -> Value:
        return self.builder.call(self.builder.inttoptr(address, llvm.POINTER), words, llvm.WORD)

    def on_label(self) -> None:
        pass

    def on_block(self) -> None:
        pass

    def on_instruction(self) -> None:
        pass

    def on_branch(self, taken: Value) -> None:
        pass

    def on_backward_jump(self) -> None:
        pass

    def on_comparison(self, sources: Sequence[str], type_name: str) -> None:
        pass


def store_all(builder: Builder, values: list[Value], pointer: Value, offset: int = 0) -> None:
    for i, value in enumerate(values):
        llvm.store(builder, value, pointer, offset + i * value.type.width // 8)


def _without_unused_labels(body: list[Instruction | Label]) -> list[Instruction | Label]:
    """A -G build labels nearly every line for the debugger."""
    used = set()
    for statement in body:
        if isinstance(statement, Instruction) and statement.form.startswith(("bra", "brx")):
            name = statement.operand_text.rpartition(",")[2].strip()
            listed = statement.scope.find(name)
            used |= {name, *(listed.targets if isinstance(listed, Label) else ())}
    return [s for s in body if isinstance(s, Instruction) or s.name in used]
