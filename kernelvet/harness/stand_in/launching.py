"""Launches and gaps that begin in Python, in a case or in a whole program."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from kernelvet.cudart.session import session
from kernelvet.harness.stand_in import gap_behind
from kernelvet.library import current
from kernelvet.model.errors import CannotCheck
from kernelvet.model.finding import KernelFault
from kernelvet.model.launch import Launch


def refuse(error: CannotCheck) -> NoReturn:
    """A wrapper that catches it and falls back to other code must not pass."""
    session().fail(error)
    raise error


def launch_from_python(launch: Launch, arguments: Sequence[object]) -> None:
    now = session()
    assert now.machine  # which from now on finds the heap's allocations
    try:
        now.workspace.launch(launch, arguments)
    except (KernelFault, CannotCheck) as error:
        if current.case is None:  # a case's workspace keeps it, and a program has none
            now.fail(error)
        raise


@contextmanager
def raising_the_cause() -> Iterator[None]:
    """Around a call of the op: raises what C++ could not, and tells a gap from the op's error."""
    now = session()
    assert now.machine
    try:
        yield
    except (CannotCheck, KernelFault):
        raise
    except Exception as error:
        if gap := gap_behind(error):
            raise gap from None
        raise
    finally:
        now.raise_failure()
