from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume

import kernelvet as kv
from kernelvet.export.script import script_for
from tests.partial_runs.running import PAST_32_BITS, passes_past_32_bits, run_in_part

SOURCE = Path(__file__).with_name("indexing.cu")


def dense(shape, dtype="int8", **more):
    return kv.tensors(shape, dtype, "contiguous", **more)


def indices(shape, dim):
    return lambda dims: dense(shape, "int32", values=(0, dims[dim] - 1))


def picking_logits(index):
    @kv.op(
        reference=lambda logits, labels: logits[np.arange(len(labels)), labels],
        inputs={"logits": dense("tokens vocab", "float32"), "labels": indices("tokens", "vocab")},
        dims={"tokens": (1, 2**15), "vocab": (1, 2**18)},
        out="contiguous",
    )
    def pick(logits, labels, out):
        arguments = logits, labels, out, logits.shape[1]
        kv.Kernel(SOURCE, f"pick_logits<{index}>")((out.size,), (1,), arguments)

    return pick


def gathering_pages(index):
    @kv.op(
        reference=lambda cache, table: cache[table],
        inputs={"cache": dense("pages 64"), "table": indices("n", "pages")},
        dims={"pages": (1, None), "n": (1, 8)},
        out="contiguous",
    )
    def gather(cache, table, out):
        kv.Kernel(SOURCE, f"gather_pages<{index}>")((table.size,), (64,), (cache, table, out))

    return gather


def copying(shape, launch, reference=np.copy, **options):
    inputs, dims = {"x": dense(shape)}, {"n": (1, None)}
    declare = kv.op(
        reference=lambda x: reference(x), inputs=inputs, dims=dims, out="contiguous", **options
    )
    return declare(launch)


def copying_rows(index):
    def copy(x, out):
        kv.Kernel(SOURCE, f"copy_rows<{index}>")((-(-x.size // 64),), (64,), (x, out, 48, x.size))

    return copying("n 48", copy)


def copying_in_a_loop(index):
    def copy(x, out):
        kv.Kernel(SOURCE, f"copy_in_a_loop<{index}>")((2**16,), (256,), (x, out, x.size))

    return copying("n", copy)


@pytest.mark.parametrize(
    ("declare", "index", "limit"),
    [
        (picking_logits, "int", 2**31),
        (gathering_pages, "int", 2**31),
        (gathering_pages, "unsigned", 2**32),
        (copying_rows, "unsigned", 2**32),
        pytest.param(copying_in_a_loop, "int", 2**31, marks=pytest.mark.slow),
    ],
)
def test_a_narrow_index_is_found_at_its_limit_and_a_wide_one_passes(declare, index, limit, worker):
    failure, _ = run_in_part(declare(index), worker)
    assert failure.finding.kind == "index-overflow"
    assert failure.finding.lines[0].file == str(SOURCE)
    assert limit < failure.case.size <= limit + 2**18
    assert "declare index_bits=32" in failure.notes[-1]
    assert passes_past_32_bits(declare("long long"), worker)


def test_a_hash_may_wrap(worker):
    def look_up(table):
        hashes = np.arange(512) * 16777619 % 2**32
        return table[hashes % len(table)] + table[hashes % 1000 % len(table)]

    @kv.op(reference=look_up, inputs={"table": dense("n")}, dims={"n": (1, None)}, out="contiguous")
    def hashed(table, out):
        kv.Kernel(SOURCE, "look_up")((1,), (512,), (table, out, table.size))

    assert passes_past_32_bits(hashed, worker)


def over_heads(grid, reference=lambda state: state[:, :, 0], **options):
    @kv.op(
        reference=reference,
        inputs={"state": dense("seqs heads 4096", "float32")},
        dims={"seqs": (1, None), "heads": (1, 64)},
        **{"index_bits": 32, "out": "contiguous"} | options,
    )
    def first_of_each_head(state, out):
        kv.Kernel(SOURCE, "first_of_each_head")(grid(out.size), (1,), (state, out))

    return first_of_each_head


@pytest.mark.parametrize("framework", [None, "numpy"])
def test_a_grid_is_held_to_its_limits_whatever_the_inner_size(framework, worker):
    failure, _ = run_in_part(over_heads(lambda n: (1, n), framework=framework), worker)
    assert "grid y is 655" in failure.finding.message
    failure, tally = run_in_part(over_heads(lambda n: (n,), framework=framework), worker)
    assert failure is None
    assert list(tally.generated) == ["size: nearly 2^31 elements"]


def test_a_size_that_the_reference_declines_is_not_blamed(worker):
    def reference(state):
        assume(state.size <= 65535 * 4096)
        return state[:, :, 0]

    assert run_in_part(over_heads(lambda n: (1, n), reference), worker)[0] is None


def test_a_result_that_stops_growing_is_not_taken_to_go_on(worker):
    def launch(x, out):
        kv.Kernel(SOURCE, "copy_in_a_loop<long long>")((1, out.size), (1,), (x, out, 1))

    assert run_in_part(copying("n", launch, lambda x: x[:5000]), worker)[0] is None


def test_a_grid_that_comes_of_an_unfinished_result_is_not_blamed(worker):
    def copy_twice(x, out):
        kernel, blocks = kv.Kernel(SOURCE, "copy_in_a_loop<long long>"), np.zeros(1, "int8")
        kernel((1,), (1,), (np.ones(1, "int8"), blocks, 1))
        kernel((blocks[0],), (1,), (x, out, x.size))

    assert run_in_part(copying("n", copy_twice, framework="numpy"), worker)[0] is None


@pytest.mark.parametrize("host_work", [np.sum, lambda x: np.arange(len(x))])
def test_host_code_that_needs_the_memory_leaves_the_size_untried(host_work, worker):
    op = copying("n", lambda x, out: host_work(x), framework="numpy")
    failure, tally = run_in_part(op, worker)
    assert failure is None
    assert all(tally.untried()[trait] == ["too large to run"] for trait in PAST_32_BITS)


def test_an_allocation_of_the_ops_own_costs_no_memory(worker):
    def returning(index):
        def copy(x):
            out = np.zeros_like(x)
            kv.Kernel(SOURCE, f"copy_rows<{index}>")((x.size // 48,), (48,), (x, out, 48, x.size))
            return out

        return copying("n 48", copy, framework="numpy")

    assert run_in_part(returning("unsigned"), worker)[0].finding.kind == "index-overflow"
    assert passes_past_32_bits(returning("long long"), worker)


COPY_ROWS = """
from pathlib import Path
import kernelvet as kv

KERNEL = kv.Kernel(Path(__file__).with_name("indexing.cu"), "copy_rows<unsigned>")

@kv.op(
    reference=lambda x: x,
    inputs={"x": kv.tensors("n 48", "int8", "contiguous")},
    dims={"n": (1, None)},
    out="contiguous",
)
def copy(x, out):
    KERNEL((x.shape[0],), (48,), (x, out, 48, x.size))
"""


def test_a_check_saves_an_overflow_which_replays_until_it_is_mended(project):
    project.write("indexing.cu", SOURCE.read_text())
    project.write("ops.py", COPY_ROWS)
    checked = project.kernelvet(
        "check", "ops.py", "--place", "emulator", "--seed", "0", "--cases", "300"
    )
    assert (checked.returncode, "copy: index-overflow" in checked.stdout) == (1, True)
    assert project.kernelvet("replay", "failures").returncode == 1
    with pytest.raises(kv.CannotCheck, match="only run in part"):
        script_for(*project.reproducers())
    project.edit("ops.py", "<unsigned>", "<long long>")
    assert project.kernelvet("replay", "failures").returncode == 0
