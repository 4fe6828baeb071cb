"""The first architecture that has each instruction, and the refusal of one that comes too soon."""

import functools
import re

from kernelvet.emulator.errors import UnsupportedPtx

_BASELINE, _BLACKWELL = "sm_80", "sm_100"
# Patterns that a form may contain, latest architecture first.
_FIRST = {
    _BLACKWELL: (
        r"^(tcgen05|clusterlaunchcontrol|st\.bulk)\b",
        r"\.(e2m1|e2m3|e3m2|ue4m3|ue8m0|s2f6|f32x2|e4m3x4|e5m2x4)",
        r"\.(kind|cta_group|tile|im2col)::|\.(block_scale|cp_mask)\b",
        r"^cvt\b.*\.(rs|e\dm\dx2\.bf16x2|bf16x2\.e\dm\dx2)\b",
        r"^cvt(?=.*\.satfinite)(?=.*\.r[nz]\.).*\.tf32",
        r"^(add|sub|fma)\b.*\.f32\.b?f16",
        r"^redux\b.*\.f32",
        r"^(ld|st)matrix\b.*\.(m16n16|m8n16|m16n8)\b",
        r"^(ld|st)\..*\.(v8|v4\..64)\b",
    ),
    "sm_90a": (r"^(wgmma|setmaxnreg|tensormap\.replace)\.",),
    "sm_90": (
        r"^(stmatrix|elect|griddepcontrol|mapa|getctarank|multimem|tensormap|(st|red)\.async)\b",
        r"[.:]cluster\b|\.(bulk|tensormap|proxy\.async|try_wait|expect_tx|complete_tx|oob)\b",
        r"^(add|sub|mul|set|setp|ex2|tanh|atom|red)\b.*\.bf16",
        r"^(add|min|max)\b.*\.([su]16x2|relu)\b",
        r"^cvt\b.*\.(bf16\.(?!f32)|(?<!f32\.)bf16$|ftz\.f32\.bf16|r[nz]\..*tf32)",
        r"^(atom|red)\b.*\.(v\d|b128)\b",
        r"^mma\b.*\.m16n8k\d+\..*\.f64",
    ),
    "sm_89": (r"\.(e4m3|e5m2)",),
    "sm_86": (r"\.xorsign\b",),
}


@functools.cache
def first_target(form: str) -> str:
    """The earliest `.target` from sm_80 on that allows an instruction such as `add.rn.bf16`."""
    matching = (name for name, patterns in _FIRST.items() if re.search("|".join(patterns), form))
    return next(matching, _BASELINE)


def rank(target: str) -> tuple[int, bool]:
    """Its compute capability, and whether it has the features that are specific to that."""
    digits = target.removeprefix("sm_").rstrip("af")
    return int(digits), not target.endswith(digits)


def check_target(form: str, target: str) -> None:
    """Refuse an instruction that is Blackwell's, or that a module of this target cannot hold."""
    first = first_target(form)
    if first == _BLACKWELL:
        raise UnsupportedPtx(
            f"{form} is a Blackwell instruction, and the emulator runs sm_80 to sm_90a"
        )
    if first != _BASELINE and target and rank(target) < rank(first):
        raise UnsupportedPtx(f"{form} needs {first}, and this code is for {target}")
