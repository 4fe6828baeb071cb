import pytest

import kernelvet as kv
from kernelvet.model.job import Status
from tests.harness import guard_faults as faults


@pytest.fixture
def check(worker, place, tmp_path):
    def run(op, cases=100):
        return kv.check(op, place=place, cases=cases, seed=0, out=tmp_path, worker=worker)

    return run


@pytest.mark.parametrize(
    ("name", "kind", "size"),
    [
        ("writes_before_out", "out-of-bounds-write", 1),
        ("writes_in_a_gap", "out-of-bounds-write", 2),
        ("writes_past_scratch", "out-of-bounds-write", 1),
        ("changes_its_input", "input-modified", 1),
        ("uses_fresh_scratch", "uninitialised-read", 1),
        ("skips_short_tensors", "unwritten-output", 1),
        ("accepts_too_much", "exception", 1),
        ("refuses_too_much", "exception", 1),
    ],
)
def test_each_kind_is_named_and_shrunk(check, name, kind, size):
    result = check(getattr(faults, name))
    assert (result.finding.kind, result.case.size) == (kind, size)


@pytest.mark.parametrize(
    "name", ["uses_zeroed_scratch", "discards_a_gap", "discards_fresh_scratch"]
)
def test_a_read_that_cannot_matter_is_not_blamed(check, name):
    assert check(getattr(faults, name)).finding is None


@pytest.mark.parametrize(
    ("name", "status"), [("refuses_alike", Status.REFUSED), ("declines_odd_sizes", Status.DECLINED)]
)
def test_refused_and_declined_cases_are_counted_apart(check, name, status):
    result = check(getattr(faults, name))
    assert (result.finding, result.cases) == (None, 100)
    assert result.tally.uncounted[status] > 20


def test_a_finding_past_32_bits_names_the_option_and_hides_no_other(worker, tmp_path):
    op = faults.narrows_strides_and_drops_an_element
    seeds = (kv.check(op, place="emulator", seed=s, out=tmp_path, worker=worker) for s in range(30))
    wide, other = next(result for result in seeds if len(result.failures) == 2).failures
    assert "index_bits=32" in " ".join(wide.notes)
    assert (other.finding.kind, other.job.call.size) == ("wrong-value", 3001)


def test_a_fault_that_shows_only_sometimes_still_shrinks(project):
    project.write(
        "flaky.py",
        """
        import kernelvet as kv

        def is_unlucky():
            with open("tries", "ab") as tries:  # counted across processes, as chance would be
                tries.write(b".")
                return tries.tell() % 3 == 0

        @kv.op(reference=lambda x: x, inputs={"x": kv.tensors("n")}, framework="numpy")
        def flaky(x, out):
            out[...] = x + (x.size >= 7 and is_unlucky())
        """,
    )
    ran = project.kernelvet("check", "flaky.py", "--seed", "1")
    assert "x    float32 (7,)" in ran.stdout
    assert "fails only sometimes" in ran.stdout
    assert project.kernelvet("replay", *project.reproducers()).returncode == 1
