"""The `kernelvet` command. The engine is imported late, so that --help is quick."""

import os
import sys
import traceback
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kernelvet.model.architecture import ARCHITECTURES, EMULATED_VARIABLE, emulate_here, named_in
from kernelvet.model.errors import CannotCheck
from kernelvet.model.settings import (
    COULD_NOT_CHECK,
    DEFAULT_FOLDER,
    DEFAULT_TIMEOUT,
    FOUND,
    INTERRUPTED,
    PASSED,
    REPRODUCER_SUFFIX,
    parse_duration,
)

if TYPE_CHECKING:
    from kernelvet.model.result import Result
    from kernelvet.model.tally import Tally
    from kernelvet.model.target import Target


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Nothing but a finding may exit with 1, as Python's and click's defaults would."""
        try:
            return super().invoke(ctx)
        except CannotCheck as error:
            click.echo(f"kernelvet: {error}", err=True)
        except KeyboardInterrupt:
            click.echo("kernelvet: interrupted", err=True)
            ctx.exit(INTERRUPTED)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except Exception:
            traceback.print_exc()
        raise click.exceptions.Exit(COULD_NOT_CHECK)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="kernelvet")
def main() -> None:
    """Finds, shrinks and replays faults in GPU kernels.

    Exits with 0 for no finding, 1 for a finding, and 2 if it could not check.
    """


def _see_a_gpu() -> None:
    """For the rest of the command: a reference may use the device that its file chose."""
    from kernelvet.harness.stand_in import Showing, showing_gpu

    click.get_current_context().with_resource(showing_gpu(Showing.IF_NO_GPU))


_PLACES = "auto|emulator|cuda:N|cpu"
_timeout = click.option(
    "--timeout",
    type=parse_duration,
    default=DEFAULT_TIMEOUT,
    metavar="DURATION",
    help=f"A case that runs natively for this long is a hang.  [default: {DEFAULT_TIMEOUT:g}s]",
)


def _emulate(context: click.Context, option: click.Option, name: str | None) -> str | None:
    emulate_here(name)
    context.call_on_close(lambda: name and os.environ.pop(EMULATED_VARIABLE, None))
    return name


_arch = partial(
    click.option,
    "--arch",
    metavar="|".join(ARCHITECTURES),
    callback=_emulate,
    help="The GPU that the emulator stands for.",
)
_strict = click.option("--strict", is_flag=True, help="Report every race, whatever the values.")


@main.command()
@click.argument("names", nargs=-1, metavar="[TARGET]...")
@click.option("--place", default="auto", metavar=_PLACES, help="auto is the GPU if there is one.")
@click.option(
    "--cases", type=click.IntRange(min=1), metavar="N", help="Distinct cases for each op."
)
@click.option("--time", "seconds", type=parse_duration, metavar="30s", help="Time for each op.")
@click.option("--seed", type=int, metavar="N", help="Repeat an earlier search.")
@click.option(
    "--out", default=DEFAULT_FOLDER, metavar="DIR", show_default=True, help="For reproducers."
)
@click.option(
    "--lcov", type=click.Path(dir_okay=False, path_type=Path), help="Write kernel coverage."
)
@click.option(
    "--against", type=Path, metavar="PROBLEM.py", help="For a solution in KernelBench's form."
)
@click.option("--keep-going", is_flag=True, help="Report every distinct fault, not just the first.")
@click.option("--brief", is_flag=True, help="Give each pass one row of a table.")
@_arch()
@_strict
@_timeout
def check(
    names: tuple[str, ...], lcov: Path | None, against: Path | None, brief: bool, **options: Any
) -> None:
    """Search ops for faults.

    TARGET is a built-in op's name, file.py or file.py::op. With none, every built-in op.
    A file may instead be a solution in KernelBench's form, which defines ModelNew.
    """
    from kernelvet.isolation.worker import Worker

    with Worker() as worker:
        from kernelvet.backends.devices import parse_place
        from kernelvet.isolation import targets

        parse_place(options["place"])
        _see_a_gpu()
        found = targets.find_all(names, against)
        status, results = _report(
            (
                (target.name, partial(_check_with_progress, target, worker=worker, **options))
                for target in found
            ),
            brief,
        )
    if lcov:
        _write_coverage(results, lcov)
    click.get_current_context().exit(status)


@main.command()
@click.argument("paths", nargs=-1, required=True, type=Path, metavar="FILE|FOLDER...")
@click.option("--place", metavar=_PLACES, help="By default, where the fault was found.")
@_arch()
@_timeout
def replay(paths: tuple[Path, ...], **options: Any) -> None:
    """Run the cases in reproducer files again. Exits with 1 if any still fails."""
    from kernelvet.isolation.worker import Worker

    files = [file for path in paths for file in _reproducers_at(path)]
    with Worker() as worker:
        from kernelvet.search.replay import replay

        _see_a_gpu()
        status, _ = _report(
            (file.name, partial(replay, file, worker=worker, **options)) for file in files
        )
    click.get_current_context().exit(status)


@main.command()
@click.argument("names", nargs=-1, metavar="[TARGET]...")
@click.option("--time", "seconds", type=parse_duration, required=True, metavar="8h", help="In all.")
@click.option("-n", "local", metavar="auto|N", help="Workers on this machine.  [default: 1]")
@click.option("--tx", "remote", multiple=True, metavar="SPEC", help="A worker, as xdist spells it.")
@click.option("--place", default="auto", metavar=_PLACES, help="auto shares out the GPUs, if any.")
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="By default a fresh one.")
@click.option(
    "--out",
    type=Path,
    default=DEFAULT_FOLDER,
    metavar="DIR",
    show_default=True,
    help="For all results.",
)
@_arch()
@_strict
@_timeout
def fuzz(names: tuple[str, ...], **options: Any) -> None:
    """Fuzz ops for a set time, going on after each finding. The corpus in DIR carries over."""
    from kernelvet.fuzzing.commands import fuzz

    click.get_current_context().exit(fuzz(names, **options))


@main.command()
@click.argument("folders", nargs=-1, required=True, type=Path, metavar="FOLDER...")
@click.option("--out", type=Path, required=True, metavar="DIR", help="For the merged results.")
def merge(folders: tuple[Path, ...], out: Path) -> None:
    """Merge the result folders of separate fuzz runs."""
    from kernelvet.fuzzing.commands import merge

    click.get_current_context().exit(merge(folders, out))


@main.command()
@click.argument("file", type=click.Path(path_type=Path))
def export(file: Path) -> None:
    """Print a reproducer as a script that needs no kernelvet, for a bug report."""
    from kernelvet.model.architecture import emulate_here
    from kernelvet.reports import reproducer

    emulate_here(reproducer.load(file).arch)
    from kernelvet.export import script_for

    _see_a_gpu()
    click.echo(script_for(file), nl=False)


@main.command()
@click.argument("names", nargs=-1, metavar="[TARGET]...")
@click.option("-n", "processes", default="1", metavar="auto|N", help="Processes.  [default: 1]")
@click.option("--cases", type=click.IntRange(min=1), metavar="N", help="For each op.")
@click.option("--seed", type=int, metavar="N", help="Of the cases and of the sample.")
@click.option("--only", multiple=True, metavar="FILE[:LINE]", help="Mutate only here.")
@click.option("--sample", type=click.IntRange(min=1), metavar="N", help="Try only N mutants.")
@_arch()
@_timeout
def mutate(names: tuple[str, ...], **options: Any) -> None:
    """Plant faults in ops' kernels, and list those that no case reveals. Exits with 1 if any.

    It runs on the emulator, and never changes your files.
    """
    from kernelvet.mutation.command import run

    click.get_current_context().exit(run(names, **options))


@main.command(context_settings={"allow_interspersed_args": False})
@_arch(expose_value=False)
@_strict
@click.option("--nvcc", default="", metavar="WORDS", help="More options and source files for nvcc.")
@click.option(
    "-m", "is_module", is_flag=True, help="The program is a Python module, such as pytest."
)
@click.argument("program", metavar="SCRIPT.py|MODULE|PROGRAM.cu")
@click.argument("arguments", nargs=-1, metavar="[ARG]...")
def run(program: str, arguments: tuple[str, ...], is_module: bool, strict: bool, nvcc: str) -> None:
    """Run a Python or CUDA program on the emulator, with all checks. Needs no GPU.

    Its output and status pass through, and a finding makes the status 1.
    """
    if EMULATED_VARIABLE not in os.environ and (built_for := named_in([nvcc])):
        emulate_here(str(built_for[0]))
    from kernelvet.run.program import run_program
    from kernelvet.run.python import run_python

    if not (is_module or program.endswith(".py")):
        run_program(Path(program), arguments, strict=strict, nvcc_words=nvcc)
    elif nvcc:
        raise click.UsageError("--nvcc is for a .cu program")
    else:
        sys.exit(run_python(program, arguments, is_module=is_module, strict=strict))


@main.command()
@click.option("--compile", "compiles", is_flag=True, help="Also compile each op's kernels.")
def ops(compiles: bool) -> None:
    """List the built-in ops by place and dtype, and audit them. Needs no GPU."""
    from kernelvet.registry.command import list_ops

    click.get_current_context().exit(list_ops(compiles=compiles))


def _check_with_progress(target: "Target", **options: Any) -> "Result":
    from kernelvet.reports.progress import status_line
    from kernelvet.search.check import check
    from kernelvet.search.events import Found

    with status_line(f"{target.name}: compiling") as show:

        def on_event(event: object, tally: "Tally") -> None:
            doing = (
                f", shrinking a {event.failure.finding.kind}" if isinstance(event, Found) else ""
            )
            show(f"{target.name}: {tally.cases:,} cases{doing}")

        return check(target, on_event=on_event, **options)


def _reproducers_at(path: Path) -> list[Path]:
    files = sorted(path.rglob(f"*{REPRODUCER_SUFFIX}")) if path.is_dir() else [path]
    if not files:
        raise CannotCheck(f"{path} holds no *{REPRODUCER_SUFFIX} file")
    return files


def _report(
    runs: Iterable[tuple[str, Callable[[], "Result"]]], brief: bool = False
) -> tuple[int, list["Result"]]:
    """One op that cannot be checked does not stop the others, and never looks like a pass."""
    from kernelvet.reports.brief import HEADING, brief_row
    from kernelvet.reports.summary import describe_result

    status, results = PASSED, []
    if brief:
        click.echo(HEADING)
    for name, run in runs:
        try:
            result = run()
        except Exception as error:
            is_known = isinstance(error, CannotCheck)
            reason = error if is_known else f"kernelvet itself failed:\n{traceback.format_exc()}"
            click.echo(f"{name}: could not check: {reason}", err=True)
            status = COULD_NOT_CHECK
            continue
        describe = brief_row if brief and not result.failures else describe_result
        heading, newline, rest = describe(result).partition("\n")
        heading = click.style(heading, fg="red" if result.failures else "green")
        click.echo(f"\n{heading}{newline}{rest}\n" if result.failures else heading + newline + rest)
        status = max(status, FOUND if result.failures else PASSED)
        results.append(result)
    return status, results


def _write_coverage(results: Iterable["Result"], path: Path) -> None:
    from kernelvet.model.tally import Tally
    from kernelvet.reports.coverage import write_lcov

    tally = Tally.sum(result.tally for result in results)
    if not tally.lines:
        raise CannotCheck("--lcov has nothing to write: only the emulator measures coverage")
    try:
        write_lcov(tally, path)
    except OSError as error:
        raise CannotCheck(f"cannot write {path}: {error.strerror}") from None
