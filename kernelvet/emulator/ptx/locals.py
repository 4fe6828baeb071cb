"""Splitting a function's local memory into its variables, so that each has bounds of its own.

The compiler lays them all in one array and addresses it from %SP. A -G build also says, in its
debugging information, where each variable starts.
"""

import bisect
import re
from collections import defaultdict
from dataclasses import replace

from kernelvet.emulator.ptx.syntax import TYPE_BITS, Declaration, Function, Instruction, Label

# DW_OP_addr of the array, DW_OP_plus_uconst, and then the bytes of the offset and of the name.
_LOCATION = re.compile(r"\.b64 (__local_depot\d+)\s+\.b8 35((?:(?:\s+\.b8 |,)\d{1,3}\b)+)")
_REFERENCE = re.compile(r"%SP(?:\+|, )(\d{1,9})\b")
_WIDEST_ACCESS = 16


def read_variable_starts(debug_info: str) -> dict[str, dict[int, str]]:
    """For each function's array, the name of the variable at each offset."""
    starts: dict[str, dict[int, str]] = defaultdict(dict)
    for depot, listing in _LOCATION.findall(debug_info):
        raw = bytes(int(number) % 256 for number in re.findall(r"\b\d+", listing))
        if parts := re.match(rb"([\x80-\xff]*[\x00-\x7f])(?:(\w+)\x00)?", raw):
            offset = sum((byte & 0x7F) << 7 * i for i, byte in enumerate(parts[1]))
            starts[depot][offset] = (parts[2] or b"").decode()
    return starts


def split_locals(function: Function, starts: dict[str, dict[int, str]]) -> Function:
    """The same function with one array a variable, or unchanged if it is not in the usual form."""
    body = function.body or []
    uses = [s for s in body if isinstance(s, Instruction) and "%SP" in s.operand_text]
    depot = uses[0].scope.find(uses[0].operand_text.rpartition(",")[2].strip()) if uses else None
    if not isinstance(depot, Declaration) or depot.space != "local" or depot.name not in starts:
        return function
    references = [(use, _REFERENCE.search(use.operand_text)) for use in uses[2:]]
    offsets = {use: int(found[1]) for use, found in references if found}
    if len(offsets) != len(set(uses[2:])) or not all(map(_is_usual, offsets)):
        return function

    names = {0: "", **{at: name for at, name in starts[depot.name].items() if at < depot.size}}
    bounds = [*sorted(names), depot.size]
    owners = {use: bisect.bisect(bounds, at, hi=len(names)) - 1 for use, at in offsets.items()}
    # Unnamed temporaries go with the variable before them, and must keep their alignment.
    padded = {
        owners[use]
        for use, at in offsets.items()
        if (at - bounds[owners[use]]) % _alignment(use, at)
    }
    rewritten: dict[Instruction | Label, Instruction] = {}
    for use, owner in owners.items():
        start = bounds[owner] - (bounds[owner] % _WIDEST_ACCESS if owner in padded else 0)
        name = f"{depot.name}${owner}${names[bounds[owner]]}"
        array = replace(depot, name=name, type="b8", count=bounds[owner + 1] - start)
        function_scope = uses[0].scope
        function_scope.names.setdefault(name, array)
        text = _REFERENCE.sub(f"{name}+{offsets[use] - start}", use.operand_text)
        form = "cvta.local.u64" if use.form == "add.u64" else use.form
        rewritten[use] = use._replace(form=form, operand_text=text)
    return replace(function, body=[rewritten.get(s, s) for s in body if s not in uses[:2]])


def _is_usual(use: Instruction) -> bool:
    return use.form == "add.u64" or (
        use.form.startswith(("ld.", "st.")) and "[%SP+" in use.operand_text
    )


def _alignment(use: Instruction, offset: int) -> int:
    """The most that this use can count on."""
    words = use.form.split(".")
    size = TYPE_BITS.get(words[-1], 8) // 8 * (4 if "v4" in words else 2 if "v2" in words else 1)
    wanted = (_WIDEST_ACCESS if use.form == "add.u64" else size or 1) | offset
    return wanted & -wanted
