"""Defaults and spellings that the command line and the pytest plugin share."""

import os
import random
import re

from kernelvet.model.errors import CannotCheck

PASSED, FOUND, COULD_NOT_CHECK, INTERRUPTED = 0, 1, 2, 130  # exit statuses

DEFAULT_FOLDER = "failures"
DEFAULT_TIMEOUT = 20.0
REPRODUCER_SUFFIX = ".repro.json"

_UNITS = {"h": 3600, "min": 60, "ms": 0.001, "m": 60, "s": 1, "": 1}
_PART = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)}) ?")


def seed_or_fresh(seed: int | None) -> int:
    return random.SystemRandom().randrange(10**9) if seed is None else seed


def parse_duration(text: object) -> float:
    """Seconds, from "90", "30s", "10m" or "1h30m"."""
    spelled = str(text).strip().lower()
    seconds = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(spelled))
    if _PART.sub("", spelled) or seconds <= 0:
        raise ValueError(f"{text!r} is not a duration, such as 30s, 10m or 8h")
    return seconds


def parse_processes(text: str, share_of_cores: float = 1, least: int = 1) -> int:
    """From `-n auto` or `-n N`."""
    if text == "auto":
        return max(1, int(len(os.sched_getaffinity(0)) * share_of_cores))
    if not text.isdecimal() or int(text) < least:
        raise CannotCheck(f"-n {text} is not `auto` or a positive number")
    return int(text)
