"""A view of the file system in which some headers have lost their byte-order mark.

nvcc accepts the mark, and NVRTC does not.
"""

import codecs
import contextlib
import os
from collections.abc import Iterable
from pathlib import Path


def has_mark(header: Path) -> bool:
    return header.read_bytes().startswith(codecs.BOM_UTF8)


def mirror(root: Path, path: Path) -> Path:
    return root.joinpath(*Path(os.path.abspath(path)).parts[1:])


def build_overlay(root: Path, marked: Iterable[Path], folders: Iterable[Path]) -> None:
    """Mirrors `/` under `root`: real folders down to these paths, and links to all else."""
    folders = {Path(os.path.abspath(folder)) for folder in folders if folder.is_dir()}
    for header in (Path(os.path.abspath(path)) for path in marked):
        mirror(root, header.parent).mkdir(parents=True, exist_ok=True)
        mirror(root, header).write_bytes(header.read_bytes().removeprefix(codecs.BOM_UTF8))
        folders.add(header.parent)
    folders = {above for folder in folders for above in (folder, *folder.parents)}
    for folder in folders:
        mirror(root, folder).mkdir(parents=True, exist_ok=True)
    for folder in folders:
        with contextlib.suppress(PermissionError):
            for entry in folder.iterdir():
                with contextlib.suppress(FileExistsError):
                    mirror(root, entry).symlink_to(entry)
