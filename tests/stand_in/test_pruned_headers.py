"""With a miniature of PyTorch's headers, in which each operator's header says that it was read."""

import re
import subprocess

import pytest

from kernelvet.harness.stand_in.pruned_headers import compile_file

API = "torch/csrc/api/include"
OPERATORS = "add", "mul", "var"
HEADERS = {
    "torch/extension.h": "#include <torch/all.h>",
    f"{API}/torch/all.h": "#include <torch/nn.h>\n#include <torch/types.h>",
    f"{API}/torch/nn.h": "int linear();",
    f"{API}/torch/types.h": "#include <ATen/Functions.h>",
    "ATen/NativeFunctions.h": "",
    "ATen/Functions.h": "".join(f"#include <ATen/ops/{name}.h>\n" for name in OPERATORS)
    + "inline int spread() { return at::var(); }",
} | {f"ATen/ops/{n}.h": f"namespace at {{ int {n}(), {n}_out(); }}" for n in OPERATORS}


@pytest.fixture
def headers_read(project):
    for name, text in HEADERS.items():
        project.write(f"torch/{name}", text)
    project.write("own/helper.h", "inline int helper() { return at::mul(); }")

    def build(body):
        source = project.write("main.cpp", f"#include <torch/extension.h>\n{body}")
        root, product = project.folder, source.with_suffix(".o")
        folders = f"-I{root}/own", "-isystem", f"{root}/torch", "-isystem", f"{root}/torch/{API}"
        command = ["g++", "-MD", *folders, "-c", str(source), "-o", str(product)]
        if status := compile_file(command):
            raise subprocess.CalledProcessError(status, command)
        return set(re.findall(r"(add|mul|var|nn)\.h", source.with_suffix(".d").read_text()))

    return build


@pytest.mark.parametrize(
    ("body", "read"),
    [
        ("int x = at::add_out();", {"add", "var"}),
        ('#include "helper.h"', {"mul", "var"}),
        ("int x = linear();", {"add", "mul", "var", "nn"}),
        ("#define JOIN(a, b) a##b\nint x = at::JOIN(ad, d)();", {"add", "mul", "var", "nn"}),
    ],
)
def test_a_file_gets_the_headers_that_it_names_or_else_all(body, read, headers_read):
    assert headers_read(body) == read


def test_only_the_errors_of_the_whole_build_are_shown(headers_read, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        headers_read("int x = linear() + misspelt();")
    assert re.findall(r"error: .(\w+)", capfd.readouterr().err) == ["misspelt"]
