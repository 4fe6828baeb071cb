"""Functions' signatures, read from a library's DWARF debugging information."""

import functools
import math
from collections.abc import Iterator
from typing import Any

from kernelvet.cudart.binary import elf
from kernelvet.cudart.binary.types import NAMED_SCALARS, VOID, CppType, Field, Signature

_QUALIFIERS = {
    f"DW_TAG_{tag}" for tag in ("typedef", "const_type", "volatile_type", "restrict_type")
}
_REFERENCES = {"DW_TAG_reference_type", "DW_TAG_rvalue_reference_type"}
_RECORDS = {"DW_TAG_structure_type", "DW_TAG_class_type", "DW_TAG_union_type"}
_KINDS = {2: "b", 4: "f", 5: "i", 6: "i", 7: "u", 8: "u", 16: "u"}  # by DW_ATE_*


class DebugInfo:
    """Parsed only as far as it is used: a file that includes CUB holds a great deal."""

    def __init__(self, content: bytes) -> None:
        self._dwarf = elf.parse(content).get_dwarf_info(relocate_dwarf_sections=False)

    def functions(self) -> dict[int, int]:
        """Where each function is described, by its address."""
        units = self._dwarf.iter_CUs() if self._dwarf.has_debug_info else ()
        return dict(pair for unit in units for pair in _functions(unit.get_top_DIE()))

    def signature(self, offset: int) -> Signature:
        function = self._dwarf.get_DIE_from_refaddr(offset)
        if "DW_AT_abstract_origin" in function.attributes:
            function = function.get_DIE_from_attribute("DW_AT_abstract_origin")
        parameters = [Field(_name(die), _type_of(die)) for die in _parameters(function)]
        return Signature(tuple(parameters), _type_of(function))


def _functions(scope: Any) -> Iterator[tuple[int, int]]:
    for die in scope.iter_children():
        if die.tag == "DW_TAG_namespace":
            yield from _functions(die)
        elif die.tag == "DW_TAG_subprogram" and (address := _value(die, "low_pc")):
            yield address, die.offset


def _parameters(function: Any) -> Iterator[Any]:
    for die in function.iter_children():
        if die.tag == "DW_TAG_formal_parameter":
            yield die
        elif die.tag == "DW_TAG_GNU_formal_parameter_pack":
            yield from _parameters(die)


def _value(die: Any, attribute: str, default: Any = None) -> Any:
    found = die.attributes.get(f"DW_AT_{attribute}")
    return default if found is None else found.value


def _name(die: Any) -> str:
    return str(_value(die, "name", b"").decode(errors="replace"))


def _type_die(die: Any) -> Any:
    """With typedefs and qualifiers taken off. None stands for void."""
    while "DW_AT_type" not in die.attributes:
        if "DW_AT_specification" not in die.attributes:
            return None
        die = die.get_DIE_from_attribute("DW_AT_specification")
    found = die.get_DIE_from_attribute("DW_AT_type")
    return _type_die(found) if found.tag in _QUALIFIERS else found


def _type_of(owner: Any) -> CppType:
    die = _type_die(owner)
    if die is None:
        return VOID
    name, size = _name(die), _value(die, "byte_size", 0)
    if die.tag == "DW_TAG_pointer_type" or die.tag in _REFERENCES:
        kind = "&" if die.tag in _REFERENCES else "P"
        return CppType("a pointer", kind, 8, 8, target=functools.cache(lambda: _type_of(die)))
    if die.tag == "DW_TAG_base_type":
        kind = _KINDS.get(_value(die, "encoding"), "V")
        return CppType(name, kind if size <= 8 else "V", size, size)
    if die.tag == "DW_TAG_enumeration_type":
        values = {_name(child): _value(child, "const_value") for child in die.iter_children()}
        kind = _KINDS.get(_value(die, "encoding"), "i")
        return CppType(name or "an enum", kind, size, size, enumerators=values)
    if die.tag == "DW_TAG_array_type":
        element = _type_of(die)
        count = math.prod(_value(axis, "upper_bound", -1) + 1 for axis in die.iter_children())
        name = f"{element.name}[{count}]"
        return CppType(name, "[", count * element.size, element.alignment, target=lambda: element)
    if name in NAMED_SCALARS:
        return NAMED_SCALARS[name]
    return _record(die) if die.tag in _RECORDS else VOID


def _record(die: Any) -> CppType:
    fields: list[Field] = []
    is_trivial, name = True, _name(die)
    for child in die.iter_children():
        offset = _value(child, "data_member_location", 0)
        if child.tag == "DW_TAG_subprogram":
            is_trivial &= not _is_user_copy_or_destructor(child, die)
        elif child.tag in ("DW_TAG_member", "DW_TAG_inheritance"):
            if _value(child, "declaration"):  # a static member
                continue
            member = _type_of(child)
            is_trivial &= member.is_trivial
            if _value(child, "bit_size"):
                continue
            if _name(child):
                fields.append(Field(_name(child), member, offset))
            else:  # a base class or an anonymous union, whose fields are named as the struct's own
                fields += [Field(f.name, f.type, offset + f.offset) for f in member.fields]
    alignment = max([_value(die, "alignment", 1), *(field.type.alignment for field in fields)])
    size = _value(die, "byte_size", 0)
    return CppType(name or "a struct", "V", size, alignment, tuple(fields), is_trivial=is_trivial)


def _is_user_copy_or_destructor(method: Any, record: Any) -> bool:
    if _value(method, "defaulted") or _value(method, "artificial") or _value(method, "deleted"):
        return False
    if _name(method).startswith("~") or _value(method, "virtuality"):
        return True
    if _name(method) != _name(record).partition("<")[0]:
        return False
    given = [_type_die(parameter) for parameter in _parameters(method)][1:]
    source = _type_die(given[0]) if len(given) == 1 and given[0].tag in _REFERENCES else None
    return source is not None and source.offset == record.offset
