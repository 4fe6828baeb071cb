"""What a translated kernel needs at run time, besides its machine code. Plain enough for JSON."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kernelvet.model.finding import SourceLine


class Array(NamedTuple):
    """A variable or a parameter. The numbers are those of the runtime's Array."""

    name: str
    size: int
    offset: int


@dataclass
class Manifest:
    parameter_sizes: list[int] = field(default_factory=list)
    max_block: list[int] = field(default_factory=list)
    required_block: list[int] = field(default_factory=list)
    stack_bytes: int = 0
    static_shared_bytes: int = 0
    instruction_count: int = 0
    reads_grid_workspace: bool = False
    variables: list[tuple[Any, ...]] = field(default_factory=list)  # the fields of each Declaration
    arrays: dict[str, list[Array]] = field(default_factory=dict)  # by space
    # A file and line for each site. Without line information, no file and the line of the PTX.
    sites: list[tuple[str, int]] = field(default_factory=list)
    counter_count: int = 0
    counted_lines: list[tuple[str, int, list[int]]] = field(default_factory=list)
    counted_branches: list[tuple[str, int, int]] = field(default_factory=list)  # not taken first
    compared: list[int] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.arrays = {space: [Array(*a) for a in arrays] for space, arrays in self.arrays.items()}

    def lines(self, site: int) -> tuple[SourceLine, ...]:
        file, line = self.sites[site]
        return (SourceLine(file, line),) if file else ()
