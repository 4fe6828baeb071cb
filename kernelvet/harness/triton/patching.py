"""Changes to Triton and torch that last no longer than one call of the op."""

from collections.abc import Iterator
from contextlib import contextmanager

_INHERITED = object()


@contextmanager
def patched(owner: object, **replacements: object) -> Iterator[None]:
    """Like `unittest.mock.patch.multiple`, but quick enough to use on every case."""
    originals = {name: vars(owner).get(name, _INHERITED) for name in replacements}
    for name, replacement in replacements.items():
        setattr(owner, name, replacement)
    try:
        yield
    finally:
        for name, original in originals.items():
            if original is _INHERITED:
                delattr(owner, name)
            else:
                setattr(owner, name, original)
