from kernelvet.cudart.sliced_module import without_other_kernels
from kernelvet.emulator.ptx.parser import parse

PTX = """.version 8.0
.visible .entry declared();
.func helper()
{
  ret;
}
  // .globl first
.visible .entry first()
{
{ .reg .b32 a;
}
  ret;
}
.global .b32 between;
.entry first_too()
{
  ret;
}
"""


def test_only_the_other_kernels_are_left_out_and_lines_keep_their_numbers():
    for entry in ("first", "first_too"):
        sliced = parse(text := without_other_kernels(PTX, entry))
        assert set(sliced.functions) == {"declared", "helper", entry}
        assert [*sliced.variables] == ["between"]
        start = f".entry {entry}("
        assert text.partition(start)[0].count("\n") == PTX.partition(start)[0].count("\n")
        assert "\n\n" not in text
