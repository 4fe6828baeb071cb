"""Calling a function in a copy of this process, so that nothing it does lasts."""

import multiprocessing
import warnings
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def in_a_fork(function: Callable[[], T]) -> T:
    """Its result, or its exception. Raises ChildProcessError if it ends the process.

    No other thread may be holding a lock that `function` needs.
    """
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def answer() -> None:
        receiver.close()
        try:
            sender.send((function(), None))
        except Exception as error:
            sender.send((None, error))

    process = multiprocessing.get_context("fork").Process(target=answer, daemon=True)
    with sender, warnings.catch_warnings():
        # Python 3.12 warns of any thread at all, such as those that numpy's BLAS leaves idle.
        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
        process.start()
    result: T
    try:
        with receiver:
            result, error = receiver.recv()
    except EOFError:
        raise ChildProcessError from None
    process.join()
    if error:
        raise error
    return result
