"""Logic, shifts, bit fields and byte permutations."""

from kernelvet.emulator.arithmetic.integer import INTEGERS
from kernelvet.emulator.arithmetic.table import Form, instruction
from kernelvet.emulator.arithmetic.values import Int, join

BITS = "b16|b32|b64"

# What each named mode of `prmt` selects, for each value of its two selector bits.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _shift_left(a: Int, count: Int) -> Int:
    return (a << count.to(a.width)).unless(count >= a.width, 0)


def _shift_right(a: Int, count: Int) -> Int:
    if a.signed:
        return a >> count.min(a.width - 1).to(a.width)
    return (a >> count.to(a.width)).unless(count >= a.width, 0)


def _low_mask(like: Int, count: Int) -> Int:
    return ~_shift_left(like.like(-1), count)


def _field_count(a: Int, count: Int) -> Int:
    """PTX allows 0 to 255. Beyond that, a GPU wraps the count for 32-bit operands alone."""
    return count & 0xFF if a.width == 32 else count


def _wrapped(form: Form, count: Int) -> Int:
    return count & 31 if "wrap" in form else count.min(32)


@instruction(f"and|or|xor.pred|{BITS}", "T T -> T")
def logic(form: Form, a: Int, b: Int) -> Int:
    return combine(form.opcode, a, b)


def combine(operator: str, a: Int, b: Int) -> Int:
    return a.apply({"and": "and_", "or": "or_", "xor": "xor"}[operator], b)


@instruction(f"not.pred|{BITS}", "T -> T")
def complement(form: Form, a: Int) -> Int:
    return ~a


@instruction(f"cnot.{BITS}", "T -> T")
def is_zero(form: Form, a: Int) -> Int:
    return a.eq(0).to(a.width)


@instruction("lop3.b32", "T T T T -> T", outlined=True)
def truth_table(form: Form, a: Int, b: Int, c: Int, table: Int) -> Int:
    rows = [-(table >> row & 1) for row in range(8)]
    for selector in (c, b, a):
        pairs = zip(rows[::2], rows[1::2], strict=True)
        rows = [clear ^ (selector & (clear ^ set_)) for clear, set_ in pairs]
    return rows[0]


@instruction("lop3.and|or.b32", "T T T T pred -> T pred")
def truth_table_and_test(form: Form, a: Int, b: Int, c: Int, table: Int, q: Int) -> tuple[Int, Int]:
    result = truth_table(form, a, b, c, table)
    return result, combine(form.choice("and", "or"), result.ne(0), q)


@instruction(f"shl.{BITS}", "T u32 -> T")
@instruction(f"shr.{BITS}|{INTEGERS}", "T u32 -> T")
def shift(form: Form, a: Int, count: Int) -> Int:
    return _shift_left(a, count) if form.opcode == "shl" else _shift_right(a, count)


@instruction("shf.l|r.clamp|wrap.b32", "T T u32 -> T")
def funnel_shift(form: Form, low: Int, high: Int, count: Int) -> Int:
    both, count = join(low, high), _wrapped(form, count).to(64)
    return (both << count).field(32, 32) if "l" in form else (both >> count).to(32)


@instruction("popc.b32|b64", "T -> u32")
def count_ones(form: Form, a: Int) -> Int:
    return a.call("ctpop").to(32)


@instruction("clz.b32|b64", "T -> u32")
def count_leading_zeros(form: Form, a: Int) -> Int:
    return a.leading_zeros().to(32)


@instruction("brev.b32|b64", "T -> T", outlined=True)
def reverse(form: Form, a: Int) -> Int:
    return a.call("bitreverse")


@instruction("bfind.shiftamt?.s32|s64|u32|u64", "T -> u32")
def find_highest(form: Form, a: Int) -> Int:
    if a.signed:
        a = a.unless(a < 0, ~a)
    leading = a.leading_zeros().to(32)
    found = leading if "shiftamt" in form else leading ^ (a.width - 1)
    return found.unless(a.eq(0), -1)


@instruction("fns.b32", "T u32 s32 -> T", outlined=True)
def find_nth_one(form: Form, mask: Int, base: Int, offset: Int) -> Int:
    # Searching downwards is searching upwards in the mirror image.
    mirror = base.like(0).unless(offset < 0, 31)
    mask = mask.unless(offset < 0, mask.call("bitreverse"))
    start = base ^ mirror
    candidates = mask & ~_low_mask(mask, start)
    candidates = candidates.unless(offset.eq(0), mask & _shift_left(mask.like(1), start))
    wanted = offset.unless(offset < 0, -offset).with_sign(False).max(1)
    position = base.like(0)
    for step in (16, 8, 4, 2, 1):
        passed = (candidates & _low_mask(mask, position + step)).call("ctpop")
        position = position.unless(passed < wanted, position + step)
    found = (position ^ mirror).unless(candidates.call("ctpop") < wanted, -1)
    return found.unless(offset.eq(-(2**31)), 0)


@instruction("bfe.s32|s64|u32|u64", "T u32 u32 -> T")
def extract_field(form: Form, a: Int, start: Int, length: Int) -> Int:
    return _extend(_shift_right(a, _field_count(a, start)), _field_count(a, length))


@instruction("szext.clamp|wrap.s32|u32", "T u32 -> T")
def extend(form: Form, a: Int, length: Int) -> Int:
    return _extend(a, _wrapped(form, length))


def _extend(a: Int, length: Int) -> Int:
    """The low `length` bits, extended by the signedness of `a`."""
    spare = (length.like(a.width) - length.min(a.width)).to(a.width)
    return (a << spare >> spare).unless(length.eq(0), 0)


@instruction("bfi.b32|b64", "T T u32 u32 -> T")
def insert_field(form: Form, field: Int, base: Int, start: Int, length: Int) -> Int:
    start, length = _field_count(base, start), _field_count(base, length)
    mask = _shift_left(_low_mask(base, length), start)
    return base & ~mask | _shift_left(field, start) & mask


@instruction("bmsk.clamp|wrap.b32", "u32 u32 -> T")
def field_mask(form: Form, start: Int, length: Int) -> Int:
    return _shift_left(_low_mask(start, _wrapped(form, length)), _wrapped(form, start))


@instruction(f"prmt.b32.{'|'.join(_PERMUTATIONS)}?", "T T T -> T", outlined=True)
def permute(form: Form, a: Int, b: Int, selectors: Int) -> Int:
    source = join(a, b)
    if form.modifiers:
        rows = _PERMUTATIONS[form.modifiers[0]]
        table = source.like(sum(row << 16 * index for index, row in enumerate(rows)))
        selectors = table >> ((selectors & 3) << 4).to(64)

    def select(selector: Int) -> Int:
        byte = (source >> ((selector & 7) << 3)).to(8).with_sign(True)
        return byte.unless((selector & 8).ne(0), byte >> 7)

    return join(*(select(selectors.to(64) >> start) for start in (0, 4, 8, 12)))
