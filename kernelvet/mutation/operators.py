"""The faults that can be planted in a piece of CUDA text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from kernelvet.mutation.tokens import Code

_NEAR_COMPARISON = {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "=="}
_STRIDE = re.compile(r"stride|pitch|step|^ld[a-z]?$", re.IGNORECASE)
_INTEGER_TYPE = re.compile(r"long|unsigned|u?int\d*(_t)?|s?size_t|ptrdiff_t|[iu](32|64)|Index")
_WIDE_TYPE = re.compile(r"long|u?int64(_t)?|s?size_t|ptrdiff_t|[iu]64")
_ONE = re.compile(r"1[uUlL]*")
_BARRIER = re.compile(r"__sync(threads|warp)|__threadfence\w*|__pipeline_wait_prior|sync")
_BARRIER_IN_PTX = re.compile(r'"\s*(bar|barrier|membar|fence|cp\.async\.wait_\w+)\b')
_UPDATES = {
    "Add": "old + v",
    "Sub": "old - v",
    "Min": "old < v ? old : v",
    "Max": "old < v ? v : old",
    "And": "old & v",
    "Or": "old | v",
    "Xor": "old ^ v",
    "Exch": "v",
    "Inc": "old >= v ? 0 : old + 1",
    "Dec": "old == 0 || old > v ? v : old - 1",
    "CAS": "old == v ? (w, ...) : old",
}
_ATOMIC = re.compile(rf"atomic({'|'.join(_UPDATES)})(_block|_system)?")
_AT_COMPILE_TIME = {"constexpr", "static_assert", "assert", "printf"}


class Operator(StrEnum):
    COMPARISON = "comparison"
    OFF_BY_ONE = "off by one"
    DROPPED_STRIDE = "dropped stride"
    SWAPPED_STRIDE = "swapped stride"
    NARROWED_OFFSET = "narrowed offset"
    REMOVED_BARRIER = "removed barrier"
    REMOVED_ATOMIC = "removed atomic"


@dataclass(frozen=True)
class Edit:
    operator: Operator
    line: int
    statement: range  # the lines of the statement that holds it
    start: int  # this and `stop` count characters
    stop: int
    replacement: str

    def apply(self, text: str) -> str:
        """Later lines keep their numbers."""
        lost_lines = "\n" * text.count("\n", self.start, self.stop)
        return text[: self.start] + self.replacement + lost_lines + text[self.stop :]


_Change = tuple[Operator, int, int, str]  # with the first and last token that it replaces
_Span = tuple[int, int]


def edits(text: str) -> list[Edit]:
    """In order of position."""
    code = Code(text)
    statement_of = {at: statement for statement in code.statements() for at in statement}
    found = []
    for parameters, body in code.functions():
        changes = [change for at in body for change in _at_token(code, at)]
        for fault, first, last, new in [*changes, *_of_strides(code, parameters, body)]:
            statement = statement_of.get(first)
            if statement and _AT_COMPILE_TIME.isdisjoint(code[at] for at in statement):
                lines = range(code.tokens[statement[0]].line, code.tokens[statement[-1]].line + 1)
                start, stop = code.tokens[first], code.tokens[last]
                found.append(Edit(fault, start.line, lines, start.start, stop.stop, new))
    return sorted(dict.fromkeys(found), key=lambda edit: edit.start)


def _at_token(code: Code, at: int) -> Iterator[_Change]:
    word = code[at]
    if word in _NEAR_COMPARISON and at not in code.partner:
        yield Operator.COMPARISON, at, at, _NEAR_COMPARISON[word]
    elif _ONE.fullmatch(word) and code[at - 1] in ("+", "-"):
        yield Operator.OFF_BY_ONE, at, at, f"0{word[1:]}"
    elif word == "for" and (start := _loop_start(code, at)):
        yield Operator.OFF_BY_ONE, *start, f"{_one_line(code, start)} + 1"
    elif (call_end := code.partner.get(at + 1)) and code[at + 1] == "(":
        if _BARRIER.fullmatch(word) and code[call_end + 1] == ";":
            yield Operator.REMOVED_BARRIER, code.operand_to(at) or at, call_end, ""
        elif atomic := _ATOMIC.fullmatch(word):
            update = f"auto old = *p; *p = {_UPDATES[atomic[1]]}; return old;"
            yield (
                Operator.REMOVED_ATOMIC,
                at,
                at,
                f"([](auto* p, auto v, auto... w) {{ {update} }})",
            )
    if _BARRIER_IN_PTX.match(word):
        yield Operator.REMOVED_BARRIER, at, at, '""'


def _loop_start(code: Code, at: int) -> _Span | None:
    """The first value of a `for` loop's last variable."""
    header = range(at + 2, code.partner.get(at + 1, at))
    end = next((n for n in header if code[n] == ";"), at)
    equals = [n for n in range(at, end) if code[n] == "="]
    return (equals[-1] + 1, end - 1) if equals else None


def _loop_step(code: Code, at: int) -> range:
    """Where a `for` loop moves the variable that it tests. That is a count, and no stride."""
    close = code.partner.get(at + 1, at)
    ends = [n for n in range(at, close) if code[n] == ";"]
    if len(ends) != 2 or code[ends[0] + 1] != code[ends[1] + 1]:
        return range(0)
    return range(ends[1], next((n for n in range(ends[1], close) if code[n] == ","), close))


def _of_strides(code: Code, parameters: range, body: range) -> Iterator[_Change]:
    """Strides are known by name; where none is, any integer parameter that is a factor is one."""
    uses = dict(_factors(code, body))
    strides = [s for s in uses if any(_STRIDE.search(code[at]) for at in _outside(code, s))]
    if not strides:
        integers = {code[at + 1] for at in parameters if _INTEGER_TYPE.fullmatch(code[at])}
        strides = [s for s in uses if code[s[0]] in integers]
    for stride in strides:
        yield Operator.DROPPED_STRIDE, *stride, "1"
        others = [s for s in strides if _one_line(code, s) != _one_line(code, stride)]
        if others:
            nearest = min(others, key=lambda other: abs(other[0] - stride[0]))
            yield Operator.SWAPPED_STRIDE, *stride, _one_line(code, nearest)
        if product := uses[stride]:
            yield Operator.NARROWED_OFFSET, *product, f"int({_one_line(code, product)})"
    for at in body:
        if _WIDE_TYPE.fullmatch(code[at]) and code.is_name(at + 1) and code[at + 2] == "=":
            end = next((n for n in range(at, body.stop) if code[n] == ";"), at)
            if any(at < first < end for first, _ in strides):
                yield Operator.NARROWED_OFFSET, at - (code[at - 1] == "long"), at, "int"


def _factors(code: Code, body: range) -> Iterator[tuple[_Span, _Span | None]]:
    """Each operand of a product, with that product so far, and each lone operand of += or -=."""
    counting = {at for loop in body if code[loop] == "for" for at in _loop_step(code, loop)}
    for at in body:
        last = code.operand_from(at + 1) if code[at] in ("*", "+=", "-=") else None
        if last is None or at in counting:
            continue
        if code[at] != "*":
            if code[last + 1] in (";", ",", ")"):
                yield (at + 1, last), None
        elif (left := code.operand_to(at - 1)) is not None and code[last + 1] != "=":
            first = left
            while code[first - 1] in ("*", "/", "%") and (earlier := code.operand_to(first - 2)):
                first = earlier
            if first == left:
                yield (left, at - 1), (first, last)
            yield (at + 1, last), (first, last)


def _outside(code: Code, span: _Span) -> Iterator[int]:
    """An operand's tokens, other than those in brackets."""
    at, last = span
    while at <= last:
        yield at
        at = max(at, code.partner.get(at, at)) + 1


def _one_line(code: Code, span: _Span) -> str:
    spelling = code.spelling(*span)
    return (
        " ".join(code[at] for at in range(span[0], span[1] + 1)) if "\n" in spelling else spelling
    )
