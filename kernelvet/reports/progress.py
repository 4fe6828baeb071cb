"""One line that shows a terminal how far long work has come."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def status_line(text: str) -> Iterator[Callable[[str], None]]:
    """Gives a function that changes the line. It is gone afterwards, and never in a log."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status(Text(text)) as status:
        yield lambda text: status.update(Text(text))
