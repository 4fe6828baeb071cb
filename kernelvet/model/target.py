"""The path by which another process, or a reproducer, finds an op."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Target:
    """An op's name, and the file that declares or imports it."""

    name: str
    file: Path | None = None  # absolute; None for a built-in op
    import_path: tuple[Path, ...] = field(default=(), compare=False)  # folders that it needs

    @property
    def root(self) -> Path:
        """The folder that `path` starts from: the current one, if the file is under it."""
        here = Path.cwd()
        return here if self.file is None or self.file.is_relative_to(here) else self.file.parent

    @property
    def path(self) -> str:
        return f"{self.file.relative_to(self.root)}::{self.name}" if self.file else self.name
