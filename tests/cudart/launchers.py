"""An op for each launcher in launchers.cu, and one for its right twin."""

from pathlib import Path

import kernelvet as kv

LIBRARY = kv.Library(Path(__file__).with_name("launchers.cu"))

# The finding, the fewest elements that show it, and whether a GPU shows it too, and safely.
FAULTS = {
    "grid_rounds_down": ("unwritten-output", 65, True),
    "empty_grid": ("invalid-launch", 0, True),
    "block_too_large": ("invalid-launch", 128, True),
    "exits_on_a_refusal": ("invalid-launch", 9, True),
    "missing_opt_in": ("invalid-launch", 193, True),
    "memset_past_the_end": ("out-of-bounds-write", 1, True),
    "divides_by_zero": ("crash", 20, True),
    "shared_size_in_elements": ("out-of-bounds-write", 1, False),
    "dispatch_ignores_alignment": ("misaligned-access", 4, False),
    "scratch_too_small": ("out-of-bounds-write", 8, False),
    "scratch_not_cleared": ("uninitialised-read", 1, False),
    "use_after_free": ("out-of-bounds-read", 1, False),
    "ignores_its_stream": ("wrong-stream", 1, True),
    "own_stream": ("wrong-stream", 1, False),
    "fork_without_join": ("wrong-stream", 1, False),
    "stages_unordered": ("wrong-stream", 1, False),
    "reads_a_sum_too_soon": ("wrong-stream", 1, False),
    "frees_on_another_stream": ("wrong-stream", 1, False),
    "reads_a_copy_too_soon": ("wrong-value", 1, False),
}
_DENSE = kv.tensors("n", layouts="contiguous")


def _declare(name, is_right, **options):
    def launcher(x, out):
        LIBRARY.function(name)(x, out, x.size, is_right)

    launcher.__name__ = launcher.__qualname__ = f"{name}_twin" if is_right else name
    declare = kv.op(reference=lambda x: 2 * x, inputs={"x": _DENSE}, out=_DENSE, **options)
    globals()[launcher.__name__] = declare(launcher)


for _name in FAULTS:
    for _is_right in (False, True):
        _declare(_name, _is_right, dims={"n": (0, 300)})
_declare("keeps_a_workspace", False, dims={"n": (0, 300)})
_declare("grid_y_too_tall", False)
