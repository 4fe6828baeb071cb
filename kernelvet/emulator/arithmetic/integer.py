"""Integer arithmetic, with and without a carry."""

from kernelvet.emulator.arithmetic.formats import lanewise
from kernelvet.emulator.arithmetic.table import Form, instruction
from kernelvet.emulator.arithmetic.values import Int, join

SIGNED = "s16|s32|s64"
INTEGERS = f"{SIGNED}|u16|u32|u64"
_WIDENING = "s16|s32|u16|u32"
_CARRYING = "s32|s64|u32|u64"


@instruction(f"add|sub.{INTEGERS}", "T T -> T")
@instruction("add.s16x2|u16x2", "T T -> T")
@lanewise
def add(form: Form, a: Int, b: Int) -> Int:
    return a.apply(form.opcode, b)


@instruction("add|sub.sat.s32", "T T -> T")
def add_saturating(form: Form, a: Int, b: Int) -> Int:
    return a.call(f"s{form.opcode}.sat", b)


@instruction(f"mul.lo|hi.{INTEGERS}", "T T -> T")
@instruction(f"mul.wide.{_WIDENING}", "T T -> W")
@instruction("mul24.lo|hi.s32|u32", "T T -> T")
def multiply(form: Form, a: Int, b: Int) -> Int:
    width = high_start = a.width
    if form.opcode.endswith("24"):
        a, b, high_start = a << 8 >> 8, b << 8 >> 8, 16
    if "lo" in form:
        return a * b
    product = a.to(2 * width) * b.to(2 * width)
    return product if "wide" in form else product.field(high_start, width)


@instruction(f"mad.lo|hi.{INTEGERS}", "T T T -> T")
@instruction(f"mad.wide.{_WIDENING}", "T T W -> W")
@instruction("mad24.lo|hi.s32|u32", "T T T -> T")
@instruction("mad|mad24.hi.sat.s32", "T T T -> T")
def multiply_add(form: Form, a: Int, b: Int, c: Int) -> Int:
    product: Int = multiply(form, a, b)
    return product.call("sadd.sat", c) if "sat" in form else product + c


@instruction(f"div|rem.{INTEGERS}", "T T -> T")
def divide(form: Form, a: Int, b: Int) -> Int:
    # The host traps on both of these divisors. A GPU gives all ones for a zero.
    by_zero = b.eq(0)
    if not a.signed:
        return a.apply(f"u{form.opcode}", b.unless(by_zero, 1)).unless(by_zero, -1)
    negates = b.eq(-1)
    result = a.unless(negates, -a).apply(f"s{form.opcode}", b.unless(by_zero | negates, 1))
    return result.unless(by_zero, -1)


@instruction(f"neg.{SIGNED}", "T -> T")
def negate(form: Form, a: Int) -> Int:
    return -a


@instruction(f"abs.{SIGNED}", "T -> T")
def absolute(form: Form, a: Int) -> Int:
    return a.unless(a < 0, -a)


@instruction(f"min|max.{INTEGERS}", "T T -> T")
@instruction("min|max.s16x2|u16x2", "T T -> T")
@instruction("min|max.relu.s16x2|s32", "T T -> T")
@lanewise
def extreme(form: Form, a: Int, b: Int) -> Int:
    result = a.min(b) if form.opcode == "min" else a.max(b)
    return result.max(0) if "relu" in form else result


@instruction(f"sad.{INTEGERS}", "T T T -> T")
def add_absolute_difference(form: Form, a: Int, b: Int, c: Int) -> Int:
    return c + (a - b).unless(a < b, b - a)


@instruction("vabsdiff2|vabsdiff4.u32.u32.u32.add?", "T T T -> T", outlined=True)
def absolute_differences(form: Form, a: Int, b: Int, c: Int) -> Int:
    width = 32 // int(form.opcode[-1])
    lanes = [x.max(y) - x.min(y) for x, y in zip(a.split(width), b.split(width), strict=True)]
    return sum((lane.to(32) for lane in lanes), c) if "add" in form else join(*lanes)


@instruction("dp4a.s32|u32.s32|u32", "D T b32 -> b32", outlined=True)
@instruction("dp2a.lo|hi.s32|u32.s32|u32", "D T b32 -> b32", outlined=True)
def dot_product(form: Form, a: Int, b: Int, c: Int) -> Int:
    left = a.split(8 if form.opcode == "dp4a" else 16)
    right = b.split(8)[2 if "hi" in form else 0 :]
    for x, y in zip(left, right, strict=False):
        c += x.to(32) * y.to(32)
    return c


@instruction(f"add|sub.cc.{_CARRYING}", "T T -> T carry")
@instruction(f"addc|subc.{_CARRYING}", "T T carry -> T")
@instruction(f"addc|subc.cc.{_CARRYING}", "T T carry -> T carry")
def add_with_carry(form: Form, a: Int, b: Int, carry: Int | None = None) -> Int | tuple[Int, Int]:
    # A GPU subtracts by adding the complement, so its flag is the opposite of a borrow.
    subtracts = form.opcode.startswith("sub")
    a = a.with_sign(False)
    partial = a + (~b if subtracts else b)
    total = partial + (int(subtracts) if carry is None else carry.to(a.width))
    return (total, (partial < a) | (total < partial)) if "cc" in form else total


@instruction(f"mad.lo|hi.cc.{_CARRYING}", "T T T -> T carry")
@instruction(f"madc.lo|hi.{_CARRYING}", "T T T carry -> T")
@instruction(f"madc.lo|hi.cc.{_CARRYING}", "T T T carry -> T carry")
def multiply_add_with_carry(form: Form, a: Int, b: Int, *addends: Int) -> object:
    return add_with_carry(form, multiply(form, a, b), *addends)
