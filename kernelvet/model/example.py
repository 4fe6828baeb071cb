"""What an op that was inferred from an example call keeps of that call."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Example:
    """The call's extents, and what a report says of the declaration."""

    extents: Mapping[str, int]  # by the name of each dim
    elements: int  # of its largest tensor
    notes: tuple[str, ...]
    # A benchmark passes dense tensors on the default stream, and its solution must launch a kernel.
    is_benchmark: bool = False

    @property
    def shape_name(self) -> str:
        return f"the {'benchmark' if self.is_benchmark else 'example'}'s own shape"

    @property
    def trait(self) -> str:
        return f"example: {self.shape_name}"
