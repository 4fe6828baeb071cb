"""How long a launch may run with no thread ending."""

MAX_IDLE_WORK = 1 << 37  # past which a case is too large, whatever it is doing
SMALL_HANG_BUDGET = 1 << 31  # one that is worth running out, even past a limit on work


def hang_budget(elements: int, resident_threads: int) -> int:
    """The work after which it hangs: far more than even a cubic algorithm needs for the case."""
    for_threads = (min(resident_threads, 1024) << 18) + (resident_threads << 16)
    return (1 << 29) + for_threads + 64 * elements**3
