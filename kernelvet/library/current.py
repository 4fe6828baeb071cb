"""Launches whose arguments name no workspace: a library's own arrays, or bare addresses."""

from collections.abc import Sequence

from kernelvet.frameworks import library_of
from kernelvet.library.workspaces import enter
from kernelvet.model.launch import Launch
from kernelvet.model.tensor import Workspace

# The case being checked. Not thread-local: autograd calls a backward function on its own thread.
case: Workspace | None = None


def launch(launch: Launch, arguments: Sequence[object]) -> None:
    if case is not None:
        return case.launch(launch, arguments)
    arrays = {f"argument {n}": a for n, a in enumerate(arguments) if library_of(a)}
    if not arrays:
        raise TypeError(f"{launch.name} has no tensor argument to say where it should run")
    workspace, tensors = enter(arrays)
    converted = [tensors.get(f"argument {n}", argument) for n, argument in enumerate(arguments)]
    with workspace:
        return workspace.launch(launch, converted)
