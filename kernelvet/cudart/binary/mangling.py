"""C++ names, read back from their mangled symbols."""

import ctypes
import functools
from typing import Any


@functools.cache
def _demangler() -> Any:
    runtime = ctypes.CDLL("libstdc++.so.6")
    prototype = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, *[ctypes.c_void_p] * 3)
    return prototype(("__cxa_demangle", runtime))


def demangle(symbol: str) -> str:
    """As C++ spells it, but for anonymous namespaces, which a caller leaves out too."""
    text = symbol.startswith("_Z") and _demangler()(symbol.encode(), None, None, None)
    if not text:
        return symbol
    spelled = ctypes.string_at(text).decode()
    ctypes.CDLL(None).free(ctypes.c_void_p(text))
    return spelled.replace("(anonymous namespace)::", "")


def split_signature(symbol: str) -> tuple[str, list[str] | None]:
    """A function's qualified name, and its parameters' types unless it is `extern "C"`."""
    text = demangle(symbol)
    if not text.endswith(")"):
        return text, None
    depth = 0
    for start in reversed(range(len(text))):
        depth += (text[start] == ")") - (text[start] == "(")
        if not depth:
            break
    name = _split(text[:start], " ")[-1]  # a template's return type comes first
    return name, [part.strip() for part in _split(text[start + 1 : -1], ",") if part]


def _split(text: str, separator: str) -> list[str]:
    """Splits only outside brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "<({") - (character in ">)}")
        if character == separator and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return parts
