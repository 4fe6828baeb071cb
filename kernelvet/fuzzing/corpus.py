"""Cases that reached something new, kept from night to night. docs/fuzzing.md gives the format."""

import hashlib
import json
from typing import Any

from kernelvet.generate.drawing import Recipe
from kernelvet.model import tagged

FORMAT = 1
_LARGEST_CHOICE = 2**62


def text_of(recipe: Recipe) -> str:
    """Unlike a call, a recipe can be mutated, and outlives changes to the op."""
    choices = {name: {k: int(n) for k, n in g.items()} for name, g in recipe.groups.items() if g}
    draws = [{"bytes": d.hex()} if isinstance(d, bytes) else tagged.encode(d) for d in recipe.draws]
    return json.dumps({"format": FORMAT, "choices": choices, "draws": draws}, sort_keys=True)


def parse(text: str) -> Recipe:
    """Raises ValueError for anything but an entry of this format."""
    match json.loads(text):
        case {"format": 1, "choices": dict(groups), "draws": list(draws)}:
            if not all(
                isinstance(g, dict) and all(map(_is_choice, g.values())) for g in groups.values()
            ):
                raise ValueError("its choices are not groups of non-negative integers")
            return Recipe(groups, tuple(map(_draw, draws)))
        case {"format": other} if other != FORMAT:
            raise ValueError(f"it has format {other!r}, and this kernelvet reads format {FORMAT}")
    raise ValueError("it is not a corpus entry")


def file_name(text: str) -> str:
    return f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.json"


def _is_choice(number: Any) -> bool:
    return type(number) is int and 0 <= number <= _LARGEST_CHOICE


def _draw(stored: Any) -> Any:
    match stored:
        case {"bytes": str(digits)}:
            return bytes.fromhex(digits)
        case bool() | int() | float() | str() | {"float": _}:
            return tagged.decode(stored)
    raise ValueError(f"{stored!r:.60} is not a draw")
