"""A compiler launcher, as ccache is, that leaves out the PyTorch headers that a file never uses.

`torch/extension.h` declares every operator, `torch::nn` and pybind11, and nvcc parses it three
times. The file is first compiled with copies of the umbrella headers, which include only what it
names. Only declarations are left out, so a file that needs one fails, and is compiled as it is.

ninja runs this as a script, so it imports nothing of kernelvet.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

_API = "torch/csrc/api/include"
_UMBRELLAS = ["ATen/Functions.h", "ATen/NativeFunctions.h", "torch/extension.h"]
_UMBRELLAS += [f"{_API}/torch/all.h", f"{_API}/torch/types.h"]
# Each is included only if this is found in a word of the source.
_OPTIONAL = {
    "torch/autograd.h": "autograd",
    "torch/library.h": "LIBRARY|Library|RegisterOperators|Dispatcher",
    "torch/python.h": r"\b(PY|Py|py)",
    "torch/utils.h": "Grad|parallel_|RECORD_",
}
_FRONT_END = re.compile(
    r"torch/(data|enum|fft|jit|mps|nested|nn|optim|print|serialize|sparse|special|xpu)\.h"
)
_OPERATOR = re.compile(r"ATen/ops/(\w+?)(_native)?\.h")
_VARIANT = re.compile(r"(?<=\w)(_symint)?(_outf?|_)?$")  # `add_out` is in add.h
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]', re.MULTILINE)


def compile_file(command: Sequence[str]) -> int:
    if "-c" in command and (torch_folder := _torch_folder(command)):
        source, product = (Path(command[command.index(flag) + 1]) for flag in ("-c", "-o"))
        folder = product.with_suffix(".headers").resolve()
        user_folders = [Path(flag[2:]) for flag in command if flag.startswith("-I")]
        _write_pruned(torch_folder, folder, _words_in(source, user_folders))
        ours = [
            "-DAT_PER_OPERATOR_HEADERS",
            "-isystem",
            str(folder),
            "-isystem",
            f"{folder}/{_API}",
        ]
        at = command.index("-isystem")
        if (
            subprocess.run([*command[:at], *ours, *command[at:]], capture_output=True).returncode
            == 0
        ):
            return 0
        shutil.rmtree(folder)
    return subprocess.call(command)


def _torch_folder(command: Sequence[str]) -> Path | None:
    folders = (Path(command[n + 1]) for n, flag in enumerate(command) if flag == "-isystem")
    return next((f for f in folders if all((f / name).is_file() for name in _UMBRELLAS)), None)


def _words_in(source: Path, folders: Sequence[Path]) -> set[str]:
    """In a file, and in those of the user's own that it includes."""
    words: set[str] = set()
    files = [source.resolve()]
    for file in files:
        text = file.read_text(errors="replace")
        words.update(re.findall(r"\w+", text))
        paths = (f / name for name in _INCLUDE.findall(text) for f in (file.parent, *folders))
        files += {path.resolve() for path in paths if path.is_file()}.difference(files)
    return words


def _write_pruned(torch_folder: Path, folder: Path, words: set[str]) -> None:
    for name in _UMBRELLAS:
        original, copy = torch_folder / name, folder / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(_pruned(original.read_text(), words))
        os.utime(copy, (original.stat().st_mtime,) * 2)  # or ninja would build again


def _pruned(header: str, words: set[str]) -> str:
    own_calls = re.findall(r"at::(\w+)\(", header)
    own_calls.append("equal")  # torch/utils.h names it
    operators = {*words, *own_calls, *(_VARIANT.sub("", word, count=1) for word in words)}
    listed = " ".join(words)

    def include(line: re.Match[str]) -> str:
        name = line[1]
        if operator := _OPERATOR.fullmatch(name):
            return line[0] if operator[1] in operators else ""
        is_used = not _FRONT_END.fullmatch(name) and re.search(_OPTIONAL.get(name, ""), listed)
        if name == "torch/python.h":
            # Python.h makes a bare `abs` take floats. Exceptions.h has pybind11 and its casters.
            used = ("math.h", "stdlib.h", *(["torch/csrc/Exceptions.h"] if is_used else []))
            return "\n".join(f"#include <{each}>" for each in used)
        return line[0] if is_used else ""

    return _INCLUDE.sub(include, header)


if __name__ == "__main__":
    sys.exit(compile_file(sys.argv[1:]))
