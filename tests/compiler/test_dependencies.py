import re
import subprocess
import sys

import pytest

import kernelvet as kv
from kernelvet.compiler import nvrtc, toolkit
from kernelvet.compiler.nvrtc import compile_ptx
from kernelvet.model.architecture import SM_80
from kernelvet.model.module import Source
from kernelvet.mutation.operators import edits
from kernelvet.mutation.sources import KernelFiles, Mutant

KERNEL = "\n__global__ void k(int* p) { *p = VALUE; }"
MARK = "\ufeff"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_file(name, text):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#define VALUE {text}\n" if isinstance(text, int) else text)
        return path

    return write_file


def value_in(file, *options):
    ptx = compile_ptx(Source(file, "k", options)).ptx
    return int(re.search(r"mov\.[bu]32\s+%r\d+, (\d+);", ptx)[1])


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('#include "v.h"', ("-I", "inc")),
        ("#include <v.h>", ("--include-path=inc",)),
        ("", ("-include", "inc/v.h")),
        ("", ("-Iinc", "--pre-include=v.h")),
        ("#include HEADER", ("-Iinc", '-DHEADER="v.h"')),
        ('# /* why */ include \\\n"../inc/v.h"', ()),
        ('#include "link.h"', ()),
    ],
)
def test_an_edited_header_is_compiled_and_an_old_one_is_not(text, options, write, compilations):
    file = write("src/k.cu", text + KERNEL)
    file.with_name("link.h").symlink_to("../inc/v.h")
    for value in (1111, 2222, 2222, 1111):
        write("inc/v.h", value)
        assert value_in(file, *options) == value
    assert len(compilations) == 2


def test_a_linked_header_includes_what_is_beside_the_link(write):
    file = write("src/k.cu", '#include "link.h"' + KERNEL)
    file.with_name("link.h").symlink_to(write("far/real.h", '#include "v.h"'))
    write("far/v.h", 9999)
    for value in (1111, 2222):
        write("src/v.h", value)
        assert value_in(file) == value


@pytest.mark.parametrize(
    ("included", "new"),
    [
        ("lib/v.h", "src/lib/v.h"),
        ("lib/v.h", "first/lib/v.h"),
        ("outer.h", "second/more/lib/v.h"),
        ("vector_types.h", "first/vector_types.h"),
        ("math.h", "src/math.h"),
    ],
)
def test_a_new_header_hides_an_old_one(included, new, write):
    text = f'#include "{included}"\n#ifndef VALUE\n#define VALUE 1111\n#endif'
    file = write("src/k.cu", text + KERNEL)
    write("second/lib/v.h", 1111)
    write("second/more/outer.h", '#include "lib/v.h"')
    options = "-Ifirst", "-Isecond", "-Isecond/more/../more"
    assert value_in(file, *options) == 1111
    write(new, 2222)
    assert value_in(file, *options) == 2222


@pytest.mark.parametrize("name", ['"extra.h"', "NAME"])
def test_a_header_that_is_only_asked_for_counts(name, write):
    text = f"#if __has_include({name})\n#define VALUE 2222\n#else\n#define VALUE 1111\n#endif"
    file = write("k.cu", '#define NAME "extra.h"\n' + text + KERNEL)
    assert value_in(file) == 1111
    write("extra.h", "")
    assert value_in(file) == 2222


def test_headers_may_begin_with_a_byte_order_mark(write, compilations):
    file = write("src/k.cu", f'{MARK}#include "../inc/outer.h"{KERNEL}')
    write("inc/outer.h", f'{MARK}#include "sub/v.h"\n')
    for value in (1111, 2222):
        write("inc/sub/v.h", f"{MARK}#define VALUE {value}\n")
        assert value_in(file) == value
    compilations.clear()
    assert f'"{file}"' in compile_ptx(Source(file, "k")).ptx
    assert not compilations
    header = write("inc/sub/v.h", f"{MARK}\nnonsense;")
    with pytest.raises(
        kv.CannotCheck, match=re.escape(f"\n{file.parent}/../inc/sub/{header.name}(2)")
    ):
        value_in(file)


def test_a_header_edited_during_a_build_is_not_trusted(write, compilations, monkeypatch):
    file, run = write("k.cu", '#include "v.h"' + KERNEL), nvrtc._run_nvrtc
    write("v.h", 1111)
    with monkeypatch.context() as patch:
        patch.setattr(nvrtc, "_run_nvrtc", lambda *args: (run(*args), write("v.h", 2222))[0])
        assert value_in(file) == 1111
    assert value_in(file) == 2222


def test_options_and_the_toolchain_are_in_the_key(write, compilations, monkeypatch):
    file = write("k.cu", KERNEL)
    assert [value_in(file, f"-DVALUE={n}") for n in (11, 22, 11)] == [11, 22, 11]
    monkeypatch.setattr(nvrtc, "_toolchain", lambda: ("a newer NVRTC",))
    assert value_in(file, "-DVALUE=11") == 11
    assert len(compilations) == 3


def test_a_warm_build_does_not_load_nvrtc(write):
    if not any(map(toolkit._from_wheels, toolkit.WHEELS)):
        pytest.skip("the system's NVRTC is found by loading it")
    file = write("k.cu", '#include <stdint.h>\n#include "v.h"' + KERNEL)
    write("v.h", 1111)
    value_in(file)
    script = (
        "import pathlib; from kernelvet.compiler.nvrtc import compile_ptx;"
        "from kernelvet.model.module import Source;"
        f"compile_ptx(Source(pathlib.Path({str(file)!r}), 'k'));"
        "assert 'libnvrtc' not in open('/proc/self/maps').read()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("text", "options"),
    [("#include HEADER", ("-I", "inc", "-DHEADER=<v.h>")), ("", ("-include", "inc/v.h"))],
)
def test_mutate_changes_the_headers_that_the_compiler_read(text, options, write):
    original = "__device__ int f(int n) {\n  return n < 9 ? n + 1111 : 0;\n}\n#define VALUE f(*p)\n"
    header = write("inc/v.h", MARK + original)
    files = KernelFiles.of(Source(write("k.cu", text + KERNEL), "k", options), SM_80)
    assert files.texts[header] == original
    mutant = Mutant(header, original, next(iter(edits(original))))
    assert compile_ptx(files.copy(mutant)).headers[0].read_text() != header.read_text()
    assert header not in compile_ptx(files.copy(mutant)).headers
