import pytest

import kernelvet as kv
from kernelvet.backends.base import OPTIMISED, SIDE_STREAM
from kernelvet.backends.host import HostBackend
from kernelvet.generate.generator import CallGenerator
from kernelvet.harness.judge import Judge
from kernelvet.model.job import RunOptions
from kernelvet.model.place import CPU


class WithASideStream(HostBackend):
    builds = (OPTIMISED, SIDE_STREAM)

    def begin(self, build, trial):
        super().begin(build, trial)
        self.stream = int(build == SIDE_STREAM)


@pytest.mark.parametrize(
    ("is_wrong", "kind"),
    [
        (lambda stream, calls: stream, "wrong-stream"),
        (lambda stream, calls: calls % 2 == 0, "wrong-value"),
    ],
    ids=["on a side stream", "every second time"],
)
def test_the_stream_is_blamed_only_if_the_default_one_is_steadily_right(is_wrong, kind):
    backend, calls = WithASideStream(CPU), []

    @kv.op(reference=lambda x: x, inputs={"x": kv.tensors((3,))}, framework="numpy")
    def copy(x):
        calls.append(None)
        return x + is_wrong(backend.stream, len(calls))

    job = CallGenerator(copy, seed=0).draw(3, dense=True, far=False).job
    (verdict,) = Judge(copy, backend, RunOptions()).verdicts([job])
    assert verdict.finding.kind == kind
