"""The versions that kernelvet supports of the optional libraries whose internals it uses."""

import re
import sys

# The oldest release of each. The next major version is refused too.
OLDEST = {"torch": (2, 8), "triton": (3, 6), "cupy": (14, 0)}


def version_problem(package: str) -> str | None:
    """Why its internals cannot be used. The package must be imported already."""
    found, (major, minor) = sys.modules[package].__version__, OLDEST[package]
    if (major, minor) <= tuple(map(int, re.findall(r"\d+", found)[:2])) < (major + 1,):
        return None
    return f"kernelvet needs {package} {major}.{minor} or a later {major}.x, not {found}"
