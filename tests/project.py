"""A user's project in a scratch folder, driven through the real commands."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent

SCALE_SOURCE = """
extern "C" __global__ void twice(const float* x, float* out, long long n, long long x_stride,
                                 long long out_stride) {
  const long long i = blockIdx.x * 256LL + threadIdx.x;
  if (i < n) out[i * out_stride] = 2 * x[i * x_stride];
}
"""

SCALE_OP = """
from pathlib import Path
import kernelvet as kv

KERNEL = kv.Kernel(Path(__file__).with_name("twice.cu"), "twice")

@kv.op(reference=lambda x: 2 * x, inputs={"x": kv.tensors("n")})
def twice(x, out):
    if x.size:
        KERNEL((-(-x.size // 256),), (256,), (x, out, x.size, *x.strides, *out.strides))
"""


def _as_in_a_terminal():
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it


@dataclass(frozen=True)
class Project:
    folder: Path

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def with_example(self):
        for file in ("row_sum.cu", "test_row_sum.py"):
            shutil.copy(ROOT / "examples" / "row_sum" / file, self.folder)
        return self

    def with_twice(self):
        """A small right kernel, to break."""
        self.write("twice.cu", SCALE_SOURCE)
        self.write("test_twice.py", SCALE_OP)
        return self

    def run(self, module, *arguments, **options):
        command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, timeout=300, **options
        )

    def importing_from(self, folder):
        """The environment, with this folder first on Python's path."""
        paths = filter(None, [str(self.folder / folder), os.environ.get("PYTHONPATH")])
        return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}

    def kernelvet(self, *arguments, **options):
        return self.run("kernelvet", *arguments, **options)

    def start(self, *arguments):
        command = [sys.executable, "-P", "-m", "kernelvet", *map(str, arguments)]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self.folder, preexec_fn=_as_in_a_terminal, **output)

    def reproducers(self, pattern="*"):
        return sorted(self.folder.glob(f"failures/{pattern}.repro.json"))

    def kill_leftovers(self):
        for pid in self.processes().keys() - {os.getpid()}:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def processes(self):
        """The id and command line of each live process that was started in this folder."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if (process / "cwd").readlink() == self.folder:
                    found[int(process.name)] = (process / "cmdline").read_text()
            except OSError:
                continue
        return found


def builds_extensions():
    import torch

    return (torch.version.cuda or "").startswith("13") and bool(shutil.which("ninja"))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return result
