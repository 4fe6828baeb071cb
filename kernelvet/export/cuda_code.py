"""A kv.Kernel or a kv.Library as a script defines it, with the user's headers that it includes."""

import os
from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

from kernelvet.compiler import headers, libnvrtc, nvrtc
from kernelvet.compiler.source_module import function_of
from kernelvet.cudart.binary import calling, nvcc, tools
from kernelvet.cudart.binary.types import CppType, Signature
from kernelvet.cudart.library import Library, LibraryKernel, Member
from kernelvet.emulator.translation.sources import is_library_file
from kernelvet.export import cuda_runtime
from kernelvet.export.literals import Code, literal
from kernelvet.export.namespace import Namespace
from kernelvet.harness.patching import patched
from kernelvet.library.kernel import Kernel
from kernelvet.model.architecture import emulated_architecture
from kernelvet.model.errors import CannotCheck
from kernelvet.model.module import Parameter, Source

_CALLER = Path(__file__).with_name("host_call.cuh")


def kernel_in(namespace: Namespace, kernel: Kernel) -> str:
    """With the values that its file's variables have been given."""
    launch, module = source_kernel_in(namespace, kernel.source)
    for each in function_of(kernel.source).module.assignments:
        content = Code(namespace.call(cuda_runtime.on_host, each.owner))
        copy = each.symbol.mangled, content, each.nbytes
        if (line := f"{module}.copy_to_symbol{literal(copy)}") not in namespace.definitions:
            namespace.definitions.append(line)
    return launch


def source_kernel_in(namespace: Namespace, source: Source) -> tuple[str, str]:
    """The script's names for a function that launches it, and for its module."""
    function = function_of(source)
    compiled, (_, folder, text) = function.module.build(function), nvrtc.read(source)
    main = source.code if isinstance(source.code, Path) else folder / "kernel.cu"
    texts = {main: text} | {path: headers.read_source(path) for path in compiled.headers}
    first = [headers.PRELUDE, *{headers.TEMPLATES}.intersection(compiled.stand_ins)]
    flags = [*nvrtc.LANGUAGE_FLAGS, *(f"--pre-include={name}" for name in first)]
    flags += [*nvrtc.without_architectures(source.options), f"-I{folder}"]
    files, options = _copies(namespace, texts, flags)
    ours = {name: headers.STAND_INS[name] for name in compiled.stand_ins}
    for path in sorted(headers.OWN_FOLDER.glob("*.h")):
        if path.name in "".join([*first, *ours.values()]):
            ours[path.name] = namespace.text(path.name, headers.read_source(path))
    with patched(libnvrtc, library=cuda_runtime.installed_nvrtc):
        build = partial(cuda_runtime.compiled, files, ours, options)
        made = namespace.call(cuda_runtime.cuda_module, build)
    module = namespace.define("module", made, owner=function.module)
    kernel = f"{module}.kernel{literal((source.name, list(map(dtype_of, compiled.parameters))))}"
    return namespace.define(f"launch_{source.name}", _launcher(namespace, kernel)), module


def library_in(namespace: Namespace, library: Library) -> str:
    """For an op that works out its functions' names. Only a build from sources can find those."""
    if library.sources[0].suffix not in nvcc.SOURCE_SUFFIXES:
        raise CannotCheck(
            f"a script must know which functions of {library.sources[0].name} the op calls. "
            "Name each with a string literal, or ask for it at the top level"
        )
    name = _built_in(namespace, library)
    kernel = Code(f"lambda name: {_launcher(namespace, f'{name}.kernel(name)')}")
    return namespace.call(SimpleNamespace, function=Code(f"{name}.function"), kernel=kernel)


def _launcher(namespace: Namespace, kernel: str) -> str:
    return namespace.call(cuda_runtime.launcher, Code(kernel))


def _built_in(namespace: Namespace, library: Library) -> str:
    capability = emulated_architecture().capability
    recipe = nvcc.Recipe(library.sources, library.options, capability, is_emulated=False)
    texts = {path: headers.read_source(path) for path in (*library.sources, *_headers(recipe))}
    files, options = _copies(namespace, texts, recipe.flags()[1:])  # the GPU decides the first
    sources = list(files)[: len(library.sources)]
    files[_CALLER.name] = namespace.text(_CALLER.name, _CALLER.read_text())
    made = namespace.call(cuda_runtime.cuda_library, files, sources, options)
    return namespace.define(library.sources[0].stem, made)


def function_in(namespace: Namespace, member: Member, types: Signature | None = None) -> str:
    """`types` are those of a call, for a file that does not tell them."""
    file, is_kernel = member.library.sources[0], isinstance(member, LibraryKernel)
    if file.suffix in nvcc.SOURCE_SUFFIXES:
        library, what = _built_in(namespace, member.library), [literal(member.name)]
    else:
        found, *others = member.library._overloads(member.name)
        if others or not (types := types or found.signature):
            raise CannotCheck(
                f"a script must know the types that {member.name} takes. Name an overload with "
                f"its parameters, and build {file.name} with -g"
            )
        takes = [(dtype_of if is_kernel else _as_passed)(field.type) for field in types.parameters]
        returns = [] if is_kernel else [dtype_of(types.result) if types.result.size else "int32"]
        what = list(map(literal, (found.symbol, *returns, takes)))
        if file.suffix == ".ptx":
            ptx = namespace.text(file.name, headers.read_source(file))
            made = namespace.call(cuda_runtime.cuda_module, ptx)
        else:
            made = namespace.call(cuda_runtime.shared_library, str(file))
        library = namespace.define(file.stem, made)
    made = f"{library}.{'kernel' if is_kernel else 'function'}({', '.join(what)})"
    wanted = f"{library}_{member.name.partition('(')[0]}"  # which no local variable will hide
    return namespace.define(wanted, _launcher(namespace, made) if is_kernel else made)


def dtype_of(type_: Parameter | CppType) -> str:
    """As `cuda_runtime.argument` takes it."""
    if getattr(type_, "is_stream", False):
        return cuda_runtime.STREAM
    if type_.kind in "VE" or type_.size > 8 or getattr(type_, "name", "") == "__half":
        return f"V{type_.size}"
    kind = {"i": "int", "w": "int", "f": "float"}.get(type_.kind, "uint")
    return "bool" if type_.kind == "b" else f"{kind}{8 * type_.size}"


def _as_passed(type_: CppType) -> str:
    """A struct becomes words that ctypes passes in the same registers, or on the stack."""
    if not (dtype := dtype_of(type_)).startswith("V"):
        return dtype
    are_real = calling._registers(type_)
    if not type_.is_trivial or (not are_real and (type_.size <= 16 or type_.alignment > 8)):
        raise CannotCheck(f"a script cannot pass {type_.name} by value to a .so file")
    return "".join("f8," if x else "u8," for x in are_real or ()) or f"{-(-type_.size // 8)}u8,"


def _copies(
    namespace: Namespace, texts: Mapping[Path, str], options: Sequence[str]
) -> tuple[dict[str, Code], list[str]]:
    """The files by relative path, and the options for them there."""
    searched = [Path(os.path.abspath(folder)) for folder in headers.include_folders(options)]
    files, root = namespace.files(texts, searched)
    return files, headers.relocated(options, lambda path: os.path.relpath(path, root))


@cache
def _headers(recipe: nvcc.Recipe) -> list[Path]:
    commands = ([tools.nvcc(), "-MM", "-x=cu", *recipe.flags(), str(s)] for s in recipe.sources)
    rules = (tools.run(command, "list headers") for command in commands)
    listed = (os.path.abspath(file) for rule in rules for file in nvcc.prerequisites(rule))
    return [Path(file) for file in listed if not is_library_file(file)]
