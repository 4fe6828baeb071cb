"""One function of a kernel, with each access routed through the runtime's checks."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from kernelvet.emulator import abi
from kernelvet.emulator.abi import Constant, Controls, Event, Launch, Registers, Strength, Trait
from kernelvet.emulator.errors import MalformedPtx
from kernelvet.emulator.ptx import operands
from kernelvet.emulator.ptx.accumulators import mark_suspects
from kernelvet.emulator.ptx.locals import split_locals
from kernelvet.emulator.ptx.syntax import TYPE_BITS, Declaration, Function, Instruction, Module
from kernelvet.emulator.translation import llvm
from kernelvet.emulator.translation.function import FunctionTranslator, arity
from kernelvet.emulator.translation.llvm import Value
from kernelvet.emulator.translation.shuffles import merge_shuffles
from kernelvet.emulator.translation.sources import Position, Sources
from kernelvet.emulator.translation.special import GRID_WORKSPACE, read_special
from kernelvet.emulator.translation.symbols import RESERVED_SHARED, WINDOWS, Symbols
from kernelvet.emulator.translation.table import unsupported
from kernelvet.emulator.translation.targets import check_target
from kernelvet.emulator.translation.tiles import Tiles
from kernelvet.emulator.translation.work import WorkMeter

ENTRY_SYMBOL = "kv_entry"
_FRAME_BYTES = 16  # the runtime's Frame, at the foot of the stack
_SIGNALS = {"vprintf": Event.PRINT, "__assertfail": Event.ASSERTION}


@dataclass(frozen=True)
class Unit:
    """What the functions of one kernel share."""

    module: Module
    target: Any
    symbols: Symbols
    sources: Sources
    dispatchers: dict[object, Any] = field(default_factory=dict)  # by the sizes in a signature

    def declare(self, function: Function) -> Any:
        """After its own arguments, a function takes its thread and its caller's site."""
        if function.is_entry:
            return llvm.function(self.target, ENTRY_SYMBOL, 1)
        declared = llvm.function(self.target, f"device.{function.name}", arity(function) + 2)
        declared.linkage = "internal"
        return declared


class CheckedFunction(FunctionTranslator):
    """Translates device code: it adds checks, sites, coverage counters and a count of work."""

    def __init__(self, unit: Unit, function: Function, called_from: Position | None) -> None:
        first = next((s.location for s in function.body or () if isinstance(s, Instruction)), None)
        self._position = unit.sources.user_position(first)
        self._is_users = self._position is not None
        if self._is_users:
            function = split_locals(function, unit.module.local_starts)
        if function.is_entry and unit.module.optimised:  # elsewhere, registers pass through memory
            function = mark_suspects(function)
        super().__init__(unit.module, function, unit.declare(function))
        if function.is_entry and self.flow.has_shuffles and self.flow.is_uniform:
            self.body = merge_shuffles(self.body)
        self.unit = unit
        self.called_from = called_from
        self.callees: dict[Function, Position | None] = {}
        self.calls_indirectly = False
        self.thread = self.target.args[0 if function.is_entry else -2]
        self.state = self.prologue.inttoptr(self.thread, llvm.POINTER)
        self.controls = llvm.load_pointer(self.prologue, self.state, Registers.controls.offset)
        self._frames: dict[Declaration, Value] = {}
        self._counter: int | None = None
        self._meter = WorkMeter(self.prologue, self.controls)
        self._meter.burn_fuel(self.epilogue)
        self.tiles = Tiles(self)
        self._swap_positions = unit.sources.swap_positions(function)

    # Sites

    def _own_position(self) -> Position | None:
        return self.unit.sources.user_position(self.instruction.location)

    def where(self) -> str:
        position = self._position or self.called_from
        return super().where() + (f" ({position[0]}:{position[1]})" if position else "")

    def site(self, untested: bool = False) -> Value:
        """The user's latest line; in a library's function, the line that called it."""
        if not self._position and not self.function.is_entry and self.module.files:
            return self.target.args[-1]
        return llvm.constant(
            self.unit.sources.site(self._position or ("", self.instruction.ptx_line, 0), untested)
        )

    def runtime(self, name: str, *arguments: Value | int) -> Value:
        return llvm.call(self.builder, f"kv_{name}", self.thread, *arguments)

    def wait(self, name: str, *arguments: Value | int) -> None:
        """Call a function of the runtime that returns the thread that is to run meanwhile."""
        self.runtime("hand_over", self.runtime(name, *arguments))

    def _launch_pointer(self, offset: int) -> Value:
        return llvm.load_pointer(self.builder, self.controls, Controls.launch.offset + offset)

    def signal(self, event: int, first: Value | int = 0, second: Value | int = 0) -> Value:
        return self.runtime("signal", event, first, second, self.site())

    def _translate(self, instruction: Instruction) -> None:
        check_target(instruction.form, self.module.target)
        super()._translate(instruction)

    # Coverage and work

    def on_label(self) -> None:
        self.tiles.finish()
        self._meter.end_run(self.builder)

    def on_block(self) -> None:
        self._counter = None

    def on_instruction(self) -> None:
        self.tiles.before(self.instruction)
        self._meter.count(self.instruction)
        if self.instruction.form.startswith(("bra", "brx", "ret", "exit", "trap", "brkpt")):
            self._meter.end_run(self.builder)
        position = self._own_position()
        if position or not self._is_users:
            self._position = position
        if position and self.module.debug:
            if self._counter is None:
                self._counter = self.unit.sources.new_counter()
                self._count(llvm.constant(self._counter))
            self.unit.sources.count_line(position, self._counter)

    def on_branch(self, taken: Value) -> None:
        if (position := self._own_position()) and self.module.debug:
            first = llvm.constant(self.unit.sources.count_branch(position))
            self._count(self.builder.add(first, self.builder.zext(taken, llvm.WORD)))

    def _count(self, index: Value) -> None:
        builder = self.builder
        counters = self._launch_pointer(Launch.counters.offset)
        counter = builder.gep(counters, [index], source_etype=llvm.WORD)
        llvm.store(builder, builder.add(llvm.load(builder, counter), llvm.constant(1)), counter)

    def on_comparison(self, sources: Sequence[str], type_name: str) -> None:
        if type_name[0] in "su" and self._own_position():
            bits = TYPE_BITS[type_name]
            for text in filter(operands.is_literal, sources[:2]):
                value = operands.literal_bits(text, type_name)
                negative = type_name[0] == "s" and value >> (bits - 1)
                self.unit.sources.compared.add(value - (negative << bits))

    def on_backward_jump(self) -> None:
        builder = self.builder
        fuel = self._meter.burn_fuel(builder)
        with builder.if_then(builder.icmp_signed("<", fuel, llvm.constant(0)), likely=False):
            self.runtime("refuel", self.site())

    def check_stack(self, needed: int) -> None:
        site = self.target.args[-1]
        llvm.call(self.prologue, "kv_check_stack", self.thread, self.reserve(8), needed, site)

    # Memory

    def bind_parameters(self) -> None:
        if not self.function.is_entry:
            super().bind_parameters()
            return
        arguments = llvm.load_pointer(self.prologue, self.controls, Controls.arguments.offset)
        for parameter, array in zip(
            self.function.parameters, self.unit.symbols.arrays["const"], strict=True
        ):
            self.bind(parameter, llvm.offset_by(self.prologue, arguments, array.offset))

    def special_register(self, name: str) -> Value | None:
        if name.startswith("%reserved_smem_offset_"):
            end = RESERVED_SHARED.size if name.endswith(("_end", "_cap")) else 0
            address = self.builder.add(self.address_of(RESERVED_SHARED), llvm.constant(end))
            return llvm.resize(self.builder, address, 32)
        self.unit.symbols.reads_grid_workspace |= name in GRID_WORKSPACE
        return read_special(self.builder, self.state, self.controls, name)

    def address_of(self, symbol: Declaration | Function) -> Value:
        if isinstance(symbol, Function):
            return llvm.constant(abi.function_address(symbol.name))
        if symbol.space == "global":
            table = self._launch_pointer(Launch.symbols.offset)
            index = self.unit.symbols.link(symbol)
            return llvm.load(self.builder, table, index * ctypes.sizeof(abi.Symbol))
        kernel_parameter = self.function.is_entry and symbol in self.function.parameters
        if symbol.space == "shared":
            address = self.unit.symbols.address(symbol)
            table = self._launch_pointer(Launch.shared.offset)
            entry = (address >> Constant.SLOT_BITS) * ctypes.sizeof(abi.Array)
            start = llvm.load(self.builder, table, entry + abi.Array.offset.offset)
            return self.builder.add(llvm.constant(address), start)
        if kernel_parameter or symbol.space not in ("local", "param"):
            return llvm.constant(self.unit.symbols.address(symbol))
        if symbol not in self._frames:
            self._frames[symbol] = self._push_frame(symbol)
        return self._frames[symbol]

    def _push_frame(self, array: Declaration) -> Value:
        prologue, offset = self.prologue, Registers.frame_count.offset
        if not self._frames:
            llvm.store(self.epilogue, llvm.load(prologue, self.state, offset), self.state, offset)
        self.reserved_bytes += _FRAME_BYTES
        storage = self.reserve(array.size, extra=array.size // 8 + 16)
        if array.space == "param":
            if array not in self.function.parameters:
                raise unsupported(f"taking the address of {array.name}")
            llvm.call(prologue, "memcpy", storage, self.storage(array), array.size)
            self.bind(array, storage)
        label = self.unit.symbols.label_local(array)
        arguments = storage, array.size, label, array.space == "param"
        return llvm.call(prologue, "kv_push_frame", self.thread, *arguments)

    def _window(self, space: str) -> int:
        if space == "param":
            space = "const" if self.function.is_entry else "local"
        return WINDOWS.get(space, 0)

    def to_generic(self, address: Value, space: str) -> Value:
        if window := self._window(space):
            return self.builder.or_(self.from_generic(address, space), llvm.constant(window))
        return address

    def from_generic(self, address: Value, space: str) -> Value:
        if not (window := self._window(space)):
            return address
        # A -G build can have more local arrays than 32 bits have slots for.
        bits = Constant.REGION_BITS if window == WINDOWS["local"] else 32
        return self.builder.and_(address, llvm.constant((1 << bits) - 1))

    def readable(self, address: Value, size: int, mode: int, untested: bool = False) -> Value:
        if mode == Strength.PLAIN and self._own_position() in self._swap_positions:
            mode = (
                Strength.ATOMIC
            )  # the first guess of a library's loop, as in bfloat16's atomicAdd
        if mode % Trait.UPDATE > Strength.UNCACHED:
            data = self.runtime("load", address, size, self.site(), mode)
        else:
            data = self.runtime(f"load_{size}", address, self.site(untested), mode)
        return self.builder.inttoptr(data, llvm.POINTER)

    def store(self, address: Value, values: list[Value], mode: int) -> None:
        builder, site = self.builder, self.site()
        size = len(values) * values[0].type.width // 8
        if size == 16:
            parts = values if len(values) > 1 else llvm.unpack(builder, values[0], 2)
            half = len(parts) // 2
            low, high = llvm.pack(builder, parts[:half], 64), llvm.pack(builder, parts[half:], 64)
        else:
            low, high = llvm.pack(builder, values, 64), llvm.constant(0)
        if mode == Strength.PLAIN:
            if self.unit.sources.is_in_library(self.instruction.location):
                site = builder.or_(site, llvm.constant(Trait.IN_LIBRARY << 32))
            self.runtime(f"store_{size}", address, low, high, site)
        else:
            site = builder.or_(site, llvm.constant(mode << 32))
            self.runtime("store", address, low, high, size, site)

    # Calls

    def call(self, callee: Function, words: Sequence[Value]) -> Value:
        if callee.body is None:
            if callee.name not in _SIGNALS or len(words) < 2:
                raise unsupported(f"the external function {callee.name}")
            self.signal(_SIGNALS[callee.name], *words[:2])
            return llvm.constant(0)
        if callee.is_entry:
            raise MalformedPtx(f"{callee.name} is a kernel")
        self.callees.setdefault(callee, self._position or self.called_from)
        return self.builder.call(self.unit.declare(callee), [*words, self.thread, self.site()])

    def call_indirectly(self, address: Value, words: Sequence[Value], sizes: object) -> Value:
        self.calls_indirectly = True
        dispatchers = self.unit.dispatchers
        if sizes not in dispatchers:
            name = f"dispatch.{len(dispatchers)}"
            dispatchers[sizes] = llvm.function(self.unit.target, name, len(words) + 3)
        return self.builder.call(dispatchers[sizes], [address, *words, self.thread, self.site()])

    def exchange(self, *values: Value) -> None:
        """Leave operands for a warp instruction."""
        for index, value in enumerate(values):
            word = llvm.resize(self.builder, value, 64)
            llvm.store(self.builder, word, self.state, Registers.exchange.offset + 8 * index)

    def result(self, index: int, bits: int) -> Value:
        """One result of the latest warp instruction."""
        offset = Registers.exchange.offset + 8 * (abi.Constant.FIRST_RESULT + index)
        return llvm.resize(self.builder, llvm.load(self.builder, self.state, offset), bits)
