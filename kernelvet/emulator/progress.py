"""How long a launch may run with no thread ending."""

MAX_IDLE_WORK = 1 << 37  # past which a case is too large, whatever it is doing
SMALL_HANG_BUDGET = 1 << 32  # one that is worth running out, even past a limit on work


def hang_budget(elements: int, resident_threads: int) -> int:
    """The work after which it hangs: far more than even a cubic algorithm needs for the case."""
    for_threads = (min(resident_threads, 1024) << 20) + (resident_threads << 16)
    return (1 << 30) + for_threads + 2 * elements**3
