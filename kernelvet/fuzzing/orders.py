"""What the controller tells each worker as it starts."""

from dataclasses import dataclass

KEY = "kernelvet_fuzz"
SHIFTS = 32  # one more than the times that a worker can be replaced


@dataclass(frozen=True)
class Orders:
    ops: list[str]
    place: str
    timeout: float
    seed: int
    folder: str
    corpus: dict[str, list[str]]  # the text of each entry, by op
    reproducers: dict[str, dict[str, str]]  # the text of each file, by op and by name
    seconds: float  # a duration, because another machine's clock may differ
    with_giants: bool
    number: int = 0  # of the worker
