"""`kernelvet ops`."""

from pathlib import Path

import rich

from kernelvet import ops, references
from kernelvet.isolation.targets import built_in_ops
from kernelvet.model.settings import FOUND, PASSED
from kernelvet.registry.audit import audit, compile_errors
from kernelvet.registry.display import registry_table
from kernelvet.registry.table import Registry


def list_ops(*, compiles: bool) -> int:
    """Prints the table and the audit's problems, and returns the exit status."""
    library = built_in_ops()
    # A quick sample may miss a kernel, so only a thorough one is believed about a problem.
    for thorough in [True] if compiles else [False, True]:
        registry = Registry.of(library, thorough=thorough)
        if not (problems := audit(registry, library, references, Path(ops.__file__).parent)):
            break
    if compiles:
        problems += compile_errors(registry)
    rich.print(registry_table(registry, library))
    scope = "" if compiles else " It compiled nothing: --compile does."
    print("\n".join(problems) or f"The audit found no problem.{scope}")
    return FOUND if problems else PASSED
