"""Snippets for tensor cores. Their operands are small whole numbers, so that every sum is exact."""

from itertools import cycle, product

from kernelvet.emulator.arithmetic.table import width_of
from kernelvet.emulator.translation.instructions.matrices import Shape
from tests.emulator.conformance.probe import BLOCK
from tests.emulator.conformance.snippets import Snippet, spell, vector

_WORDS = ("b64", "b64")
_FLOAT8 = list(product(("e4m3", "e5m2"), repeat=2))
_INT8 = list(product(("s8", "u8"), repeat=2))


def _kind(element):
    """The kind of operand that fills a register with these elements."""
    if element[0] in "su":
        return "b32"
    return f"whole_{element}" + {8: "x4", 16: "x2"}.get(width_of(element), "")


def _register_bits(element):
    return max(32, width_of(element))


def _count(rows, columns, element, threads=32):
    """How many registers each thread needs for its part of a matrix."""
    return rows * columns * width_of(element) // threads // _register_bits(element)


def _moves():
    scattered_row = "xor.b32 %t, %thread, 21;\nmad.wide.u32 %w, %t, 16, %first;"
    fill = "st.shared.v2.b64 [%shared], {$s0, $s1};\nbar.warp.sync -1;"
    for name in spell("ldmatrix|stmatrix.sync.aligned.m8n8.x1|x2|x4.|trans.shared.b16"):
        count = int(name.split(".")[4][1])
        if name.startswith("ld"):
            text = f"{name} {vector('r', 0, count)}, [%w];"
            sources, results = _WORDS, ("b32",) * count
        else:
            text = f"{name} [%w], {vector('s', 2, count)};\nbar.warp.sync -1;\n"
            text += "ld.shared.v2.b64 {$r0, $r1}, [%shared];"
            sources, results = _WORDS + ("b32",) * 4, _WORDS
        text = f"{fill}\n{scattered_row}\n{text}\nbar.warp.sync -1;"
        yield Snippet(name, sources, results, text)
    name = "movmatrix.sync.aligned.m8n8.trans.b16"
    yield Snippet(name, ("b32",), ("b32",), f"{name} $r0, $s0;")


def _warp_products():
    patterns = [
        "m16n8k8|m16n8k16.f16|f32.f16.f16",
        "m16n8k8|m16n8k16.f32.bf16.bf16",
        "m16n8k4|m16n8k8.f32.tf32.tf32",
        "m8n8k4|m16n8k4|m16n8k8|m16n8k16.f64.f64.f64",
        "m16n8k16|m16n8k32.f16|f32.e4m3|e5m2.e4m3|e5m2",
        "m8n8k16|m16n8k16|m16n8k32.|satfinite.s32.s8|u8.s8|u8",
    ]
    for form in (form for pattern in patterns for form in spell(pattern)):
        size, *rest = form.split(".")
        shape, (total, left, right) = Shape.parse(size), rest[-3:]
        name = f"mma.sync.aligned.{size}.row.col.{'.'.join(rest)}.{total}"
        a, b = _count(shape.rows, shape.depth, left), _count(shape.depth, shape.columns, right)
        c = _count(shape.rows, shape.columns, total)
        lists = vector("r", 0, c), vector("s", 0, a), vector("s", a, b), vector("s", a + b, c)
        sources = (_kind(left),) * a + (_kind(right),) * b + (_kind(total),) * c
        results = (f"b{_register_bits(total)}",) * c
        yield Snippet(name, sources, results, f"{name} {', '.join(lists)};")


def _list(prefix, count):
    return "{" + ", ".join(f"%{prefix}{i}" for i in range(count)) + "}"


def _fill_tiles(start, end, row, bits=32):
    """Scatters one row of the inputs over these bytes of `tiles`."""
    return f"""mad.lo.u32 %t, %thread, {bits // 8}, {start};
${{label}}_{start}:
mul.lo.u32 %u, %t, %t; mul.lo.u32 %u, %u, 0x9e3779b1; shr.u32 %u, %u, 25;
sub.s32 %u, %u, %thread; mad.wide.s32 %w, %u, 8, %in;
ld.global.b{bits} %x{bits}, [%w+{8 * BLOCK * row}];
add.u32 %u, %t, %tiles; st.shared.b{bits} [%u], %x{bits};
add.u32 %t, %t, {BLOCK * bits // 8}; setp.lt.u32 %p, %t, {end}; @%p bra ${{label}}_{start};"""


def _tile_snippet(name, sources, lines, count, bits=32):
    """One block runs the lines, and folds the `count` registers %d that they leave into four."""
    declare = f".reg .b32 %x32, %tiles; .reg .b64 %x64; .reg .b{bits} %a<8>, %b<8>, %d<128>;"
    fold = [f"mov.b{bits} $r{i}, 0;" for i in range(4)]
    for i in range(count):  # the shift keeps a float's low zeros from hiding its neighbours
        fold.append(
            f"shr.u{bits} %x{bits}, %d{i}, {bits // 2 + 3}; xor.b{bits} %x{bits}, %x{bits}, %d{i};"
        )
        fold.append(f"mad.lo.u{bits} $r{i % 4}, $r{i % 4}, 1000003, %x{bits};")
    text = "\n".join(["{", declare, "mov.u32 %tiles, tiles;", *lines, *fold, "bar.sync 0;", "}"])
    return Snippet(name, sources, (f"b{bits}",) * 4, text, threads=BLOCK)


def _fragment_products():
    """Each warp loads its own A, B and C from padded matrices, and stores D over C."""
    patterns = [
        "m16n16k16|m32n8k16|m8n32k16.f16|f32.f16",
        "m16n16k16|m32n8k16|m8n32k16.f32.bf16",
        "m16n16k16|m32n8k16|m8n32k16.s32.s8|u8",
        "m16n16k8.f32.tf32",
        "m8n8k4.f64.f64",
    ]
    orders = cycle(product(("row", "col"), repeat=3))
    for form in (form for pattern in patterns for form in spell(pattern) for _ in range(2)):
        (size, total, factor), (a_order, b_order, c_order) = form.split("."), next(orders)
        shape, bits = Shape.parse(size), _register_bits(total)
        d_order = {"row": "col", "col": "row"}[c_order]
        a, b = _count(shape.rows, shape.depth, factor), _count(shape.depth, shape.columns, factor)
        a, b = (8, 8) if factor == "f16" else (a, b)
        d = _list("d", _count(shape.rows, shape.columns, total))
        types = f"{total}.{total}" if factor == "f16" else f"{total}.{factor}.{factor}.{total}"
        name = f"wmma.mma.sync.aligned.{a_order}.{b_order}.{size}.{types}"
        shared = f"sync.aligned.{size}.shared"
        lines = [
            _fill_tiles(0, 8192, 0, bits),
            _fill_tiles(8192, 24576, 1, bits),
            "bar.sync 0;\nshr.u32 %t, %thread, 5;\nmad.lo.u32 %u, %t, 256, %tiles;",
            f"wmma.load.a.{a_order}.{shared}.{factor} {_list('a', a)}, [%u], 48;",
            f"wmma.load.b.{b_order}.{shared}.{factor} {_list('b', b)}, [%u+2048], 64;",
            "mad.lo.u32 %u, %t, 4096, %tiles;",
            f"wmma.load.c.{c_order}.{shared}.{total} {d}, [%u+8192], 32;",
            f"{name} {d}, {_list('a', a)}, {_list('b', b)}, {d};\nbar.warp.sync -1;",
            f"wmma.store.d.{d_order}.{shared}.{total} [%u+8192], {d}, 32;\nbar.warp.sync -1;",
            "mad.lo.u32 %u, %lane, 128, %u;",
            *(
                f"ld.shared.b{bits} %d{i}, [%u+{8192 + i * bits // 8}];"
                for i in range(1024 // bits)
            ),
        ]
        sources = _kind(factor), _kind(total)
        yield _tile_snippet(f"{name} {factor} {c_order}", sources, lines, 1024 // bits, bits)


def _describe(register, start, swizzle, transposed, base_offset):
    """Sets a descriptor whose strides differ from each other, so that neither hides a mix-up."""
    mode = {0: 0, 128: 1, 64: 2, 32: 3}[swizzle]
    leading, stride = (1024, 2048) if transposed and swizzle else (640, max(256, 8 * swizzle))
    fields = leading >> 4 << 16 | stride >> 4 << 32
    fields |= base_offset << 49 | mode << 62
    return (
        f"add.u32 %t, %tiles, {start}; bfe.u32 %t, %t, 4, 14; cvt.u64.u32 {register}, %t;\n"
        f"or.b64 {register}, {register}, {fields:#x};"
    )


def _warpgroup_product(
    types,
    columns=24,
    swizzle=0,
    transposed=(0, 0),
    signs=(1, 1),
    in_registers=False,
    adds=1,
    start=0,
    base_offset=0,
    saturation="",
):
    total, left, right = types
    name = f"wgmma.mma_async.sync.aligned.m64n{columns}k{256 // width_of(left)}{saturation}"
    name += f".{total}.{left}.{right}"
    count = _count(64, columns, total, BLOCK)
    immediates = [] if total == "s32" else [*signs]
    immediates += transposed[in_registers:] if width_of(left) == 16 else ()
    a = vector("s", 0, 4) if in_registers else "%w"
    operands = ", ".join(map(str, [_list("d", count), a, "%x64", "%p", *immediates]))
    lines = [
        _fill_tiles(0, 24576, 0),
        "fence.proxy.async;\nbar.sync 0;",
        *(f"mov.b32 %d{i}, $s{4 + i % 3};" for i in range(count)),
        _describe("%w", start + 3072, swizzle, transposed[0], base_offset),
        _describe("%x64", start, swizzle, transposed[1], base_offset),
        f"setp.ne.u32 %p, {adds}, 0;\nwgmma.fence.sync.aligned;\n{name} {operands};",
        "wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;",
    ]
    label = f"{name} {'registers' if in_registers else 'shared'} {adds} {immediates}"
    label += f" swizzle {swizzle} from {start} base {base_offset}"
    return _tile_snippet(label, (_kind(left),) * 4 + (_kind(total),) * 3, lines, count)


def _warpgroup_products():
    halves, swizzles = ("f32", "f16", "f16"), (0, 32, 64, 128)
    every_type = [halves, ("f16", "f16", "f16"), ("f32", "bf16", "bf16"), ("f32", "tf32", "tf32")]
    every_type += [(total, *pair) for total in ("f16", "f32") for pair in _FLOAT8]
    every_type += [("s32", *pair) for pair in _INT8]
    for types, swizzle in zip(every_type, cycle(swizzles)):
        yield _warpgroup_product(types, 16, swizzle)
        yield _warpgroup_product(types, 8, 128, signs=(-1, 1), in_registers=True)
    yield _warpgroup_product(every_type[-4], saturation=".satfinite")
    for swizzle, transposed in product(swizzles, ((0, 0), (0, 1), (1, 0))):
        yield _warpgroup_product(halves, 72 if transposed[1] else 24, swizzle, transposed)
    for swizzle, transposed in product(swizzles[1:], ((0, 0), (1, 1))):
        for start, base_offset in ((16, 0), (96, 0), (384, 0), (384, 3), (160, 5)):
            options = {"start": start, "base_offset": base_offset}
            yield _warpgroup_product(halves, 8 + 16 * transposed[0], swizzle, transposed, **options)
    yield _warpgroup_product(halves, 256, 128, (1, 1), signs=(-1, -1))
    yield _warpgroup_product(halves, 256, 64, in_registers=True, adds=0)
    yield _warpgroup_product(halves, 40, 32, (0, 1), signs=(1, -1), in_registers=True)


def snippets():
    for family in (_moves, _warp_products, _fragment_products, _warpgroup_products):
        yield from family()
