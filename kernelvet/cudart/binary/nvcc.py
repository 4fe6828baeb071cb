"""Building source files, as they ship, into a library whose CUDA calls go through a jump table."""

import functools
import hashlib
import os
import re
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from kernelvet.compiler.dependencies import cached_build
from kernelvet.cudart.binary import elf, fatbin, jump_table, tools
from kernelvet.cudart.binary.jump_table import JumpTable
from kernelvet.model.architecture import compiler_target
from kernelvet.model.errors import CompileError

T = TypeVar("T")

HOST_SUFFIXES = (".cpp", ".cc", ".cxx")
_HEADER_SUFFIXES = (".cuh", ".h", ".hpp")  # each is built as a .cu file that includes it
SOURCE_SUFFIXES = (".cu", *HOST_SUFFIXES, *_HEADER_SUFFIXES)

# Each copy of a library keeps its own static data, and each function stays in one piece.
_HOST_FLAGS = ("-g", "-Xcompiler=-fPIC,-fno-gnu-unique,-fno-reorder-blocks-and-partition")
_LINK_FLAGS = ("-shared", "-cudart=none", "-Xlinker=-Bsymbolic")
_ENVIRONMENT = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "CPATH")
# Options that the place decides. The emulator needs PTX, and NVIDIA's libraries need a GPU.
_EVERYWHERE = r"--?(arch|code|gencode|gpu-architecture|gpu-code|generate-code|cudart)=.*|-lcudart.*"
NEEDS_A_GPU = r"(cuda|cu(blas|dnn|fft|rand|solver|sparse)\w*|nccl|nvidia-ml)"
_ON_THE_EMULATOR = rf"--?(rdc|relocatable-device-code)=.*|-l{NEEDS_A_GPU}"
_FOLDER_OPTION = re.compile(r"(-I=?|-isystem=|--include-path=)(.+?)/?")
_TAKES_A_VALUE = re.compile(
    r"--?(arch|code|gencode|gpu-architecture|gpu-code|generate-code|cudart|rdc|"
    r"relocatable-device-code|I|include-path|isystem|x)"
)


@dataclass(frozen=True)
class Recipe:
    """What to build, and for which architecture."""

    sources: tuple[Path, ...]
    options: tuple[str, ...]
    capability: int  # 80 for sm_80
    is_emulated: bool
    has_debug_build: bool = False

    def flags(self) -> list[str]:
        dropped = f"{_EVERYWHERE}|{_ON_THE_EMULATOR}" if self.is_emulated else _EVERYWHERE
        kept = [option for option in _joined(self.options) if not re.fullmatch(dropped, option)]
        target = compiler_target(self.capability)
        return [f"-gencode=arch=compute_{target},code=[compute_{target},sm_{target}]", *kept]


@dataclass(frozen=True)
class Built:
    """A shared library, and the jump table that must be loaded before it."""

    content: bytes
    table: JumpTable
    debug_ptx: Mapping[str, str]  # the -G build of each file, by its optimised PTX


def anchor(position: int) -> str:
    """The variable that holds the address of a function that was asked for by name."""
    return f"kernelvet_function_{position}"


def build(recipe: Recipe, names: Mapping[Path, Mapping[int, str]]) -> Built:
    """`names` are functions to instantiate in each source file, by their anchors' positions."""
    if missing := [source for source in recipe.sources if not source.is_file()]:
        raise CompileError(f"there is no file {missing[0]}")
    objects = [_compile(recipe, source, names.get(source, {})) for source in recipe.sources]
    contents = [content for content, _ in objects]
    key = (*_settings(recipe), recipe.is_emulated, [hashlib.sha256(c).digest() for c in contents])
    content, table = _cached(key, (), functools.partial(_link, recipe, contents))
    return Built(content, table, dict(pair for _, pairs in objects for pair in pairs))


def _joined(options: Iterable[str]) -> Iterator[str]:
    rest = iter(options)
    for option in rest:
        yield f"{option}={next(rest, '')}" if _TAKES_A_VALUE.fullmatch(option) else option


def _settings(recipe: Recipe) -> tuple[object, ...]:
    """The compilers' versions show in their own headers, which are among the inputs."""
    own = [zlib.crc32(Path(file).read_bytes()) for file in (__file__, jump_table.__file__)]
    environment = list(map(os.getenv, _ENVIRONMENT))
    folder = os.getcwd() if recipe.options or any(environment) else None  # of relative paths
    return tools.nvcc(), recipe.flags(), own, environment, folder


def _compile(
    recipe: Recipe, source: Path, names: Mapping[int, str]
) -> tuple[bytes, list[tuple[str, str]]]:
    command, is_header = [tools.nvcc(), *recipe.flags()], source.suffix in _HEADER_SUFFIXES
    anchors = "".join(
        f'extern "C" {{ void* {anchor(n)} = (void*)&{name}; }}\n' for n, name in names.items()
    )

    def compile_(folder: Path) -> tuple[bytes, list[tuple[str, str]]]:
        main, product, ptx = source, folder / "built.o", folder / "debug.ptx"
        if names or is_header:
            main = folder / (f"{source.stem}.cu" if is_header else source.name)
            main.write_text(f'#include "{source}"\n#line 1 "the name asked for"\n{anchors}')
        listing = ("-MD", "-MF", str(folder / "inputs"))
        flags = ("-c", "-lineinfo", *_HOST_FLAGS, *listing, str(main), "-o", str(product))
        tools.run([*command, *flags], f"compile {source}")
        content = product.read_bytes()
        code = recipe.has_debug_build and elf.section(content, ".nv_fatbin")
        optimised = code and fatbin.ptx_for(code, recipe.capability)
        if not optimised or ".entry" not in optimised:
            return content, []
        try:
            tools.run([*command, "-ptx", "-G", str(main), "-o", str(ptx)], f"compile {source}")
        except CompileError:  # as when an inline assembly operand is constant only if optimised
            return content, []
        return content, [(optimised, ptx.read_text(errors="replace"))]

    searched = [found[2] for option in command if (found := _FOLDER_OPTION.fullmatch(option))]
    key = (*_settings(recipe), str(source), anchors, recipe.has_debug_build)
    return _cached(key, [*searched, str(source.parent)], compile_)


def _link(recipe: Recipe, objects: Sequence[bytes], folder: Path) -> tuple[bytes, JumpTable]:
    """Twice: the first link shows which functions no library provides."""
    files = [folder / f"{n}.o" for n in range(len(objects))]
    for file, content in zip(files, objects, strict=True):
        file.write_bytes(content)
    product, table_file = folder / "built.so", folder / "table.so"
    listing = f"-Xlinker=--dependency-file={folder / 'inputs'}"
    command = [tools.nvcc(), *_LINK_FLAGS, "-Xcompiler=-fPIC", listing, "-o", str(product)]
    command += [*map(str, files), *(flag for flag in recipe.flags() if not flag.startswith("-x="))]
    if recipe.is_emulated:
        command.append("--no-device-link")
    task = f"link {', '.join(source.name for source in recipe.sources)}"
    tools.run(command, task)
    names = elf.unresolved_functions(product.read_bytes())
    digest = hashlib.sha256(repr((names, recipe.is_emulated)).encode()).hexdigest()[:16]
    table = JumpTable(f"libkernelvet_{digest}.so", names)
    table_file.write_bytes(table.build())
    tools.run([*command, f"-L{folder}", f"-l:{table_file.name}"], task)
    return product.read_bytes(), table


def _cached(key: Sequence[object], searched: Sequence[str], make: Callable[[Path], T]) -> T:
    """What `make` returns, for as long as the files that it lists in `inputs` stay the same."""

    def build() -> tuple[T, set[str]]:
        with tempfile.TemporaryDirectory() as folder:
            product = make(Path(folder))
            inputs = {
                file
                for file in prerequisites(os.fsdecode(Path(folder, "inputs").read_bytes()))
                if folder not in file
            }
        return product, inputs | set(_rivals(inputs, searched))

    return cached_build(key, build)


def prerequisites(rule: str) -> Iterator[str]:
    """The prerequisites in a rule for make."""
    text = rule.replace("\\\n", " ").partition("\n")[0].partition(": ")[2]
    words = re.findall(r"(?:\\.|\S)+", text)
    files = [re.sub(r"\\(.)", r"\1", word).replace("$$", "$") for word in words]
    while files:  # the linker does not escape spaces, and lists temporary files that are gone
        count = next((n for n in range(1, 9) if os.path.isfile(" ".join(files[:n]))), 0)
        if count:
            yield " ".join(files[:count])
        del files[: count or 1]


def _rivals(inputs: Collection[str], searched: Sequence[str]) -> Iterator[str]:
    """Where a new header would be found before one of the user's own."""
    for found_in in searched:
        for file in inputs:
            if file.startswith(f"{found_in}/"):
                yield from (folder + file.removeprefix(found_in) for folder in searched)
