"""Collects ops and reproducers as tests. It imports the engine only once there is one to run."""

import sys
import time
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from kernelvet.model.architecture import ARCHITECTURES, emulate_here
from kernelvet.model.errors import CannotCheck, RuledOut, Skipped
from kernelvet.model.settings import (
    DEFAULT_FOLDER,
    DEFAULT_TIMEOUT,
    REPRODUCER_SUFFIX,
    parse_duration,
)

if TYPE_CHECKING:
    from kernelvet.isolation.worker import Worker
    from kernelvet.model.op import Op
    from kernelvet.model.result import Result

_STARTED = pytest.StashKey[int]()
_WORKER: "pytest.StashKey[Worker]" = pytest.StashKey()
_SUMMARY = "kernelvet"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("kernelvet").addoption
    add("--kv-place", metavar="PLACE", help="auto (default), emulator, cuda:N or cpu")
    add("--kv-arch", choices=ARCHITECTURES, help="the GPU that the emulator stands for")
    add("--kv-cases", type=int, metavar="N", help="distinct cases for each op")
    add("--kv-time", type=parse_duration, metavar="30s", help="time for each op")
    add("--kv-seed", type=int, metavar="N", help="repeat an earlier search")
    add("--kv-out", default=DEFAULT_FOLDER, metavar="DIR", help="folder for reproducers")
    add("--kv-keep-going", action="store_true", help="report every distinct fault of an op")
    add("--kv-strict", action="store_true", help="report every race, whatever the values")
    add(
        "--kv-timeout",
        type=parse_duration,
        default=DEFAULT_TIMEOUT,
        metavar="20s",
        help="how long one case may run natively before it is a hang",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kernelvet: an op or a reproducer that kernelvet checks")
    emulate_here(config.option.kv_arch)
    config.stash[_STARTED] = getattr(config, "workerinput", {}).get(_SUMMARY, time.time_ns())


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput[_SUMMARY] = node.config.stash[_STARTED]


def pytest_unconfigure(config: pytest.Config) -> None:
    if _WORKER in config.stash:
        config.stash[_WORKER].close()


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(obj: object) -> list[pytest.Item] | None:
    """An op is never a test function, whatever its name. Its module's report gets its item."""
    module = sys.modules.get("kernelvet.model.op")
    return [] if module and type(obj) is module.Op else None


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, Any]:
    report = yield
    if not isinstance(collector, pytest.Module):
        return report
    if report.failed and ("torch" in sys.modules or "cupy" in sys.modules):
        from kernelvet.harness.stand_in.collecting import collect_with_gpu

        return collect_with_gpu(collector, report)
    if report.passed and "kernelvet.model.op" in sys.modules:
        from kernelvet.model.op import ops_in

        report.result[:0] = [_op_item(collector, *named) for named in ops_in(collector.obj).items()]
    return report


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if not file_path.name.endswith(REPRODUCER_SUFFIX):
        return None
    # xdist names tests by index, so a late worker must not collect a file written by this run.
    try:
        is_old = file_path.stat().st_ctime_ns < parent.config.stash[_STARTED]
    except FileNotFoundError:
        return None
    return ReproducerFile.from_parent(parent, path=file_path) if is_old else None


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    summaries = [
        str(text)
        for report in terminalreporter.stats.get("passed", [])
        for key, text in getattr(report, "user_properties", ())
        if key == _SUMMARY
    ]
    if summaries:
        from kernelvet.backends.devices import why_no_gpu

        terminalreporter.section("kernelvet")
        if reason := why_no_gpu():
            terminalreporter.line(f"The GPU cannot be used: {reason}")
        for summary in summaries:
            terminalreporter.line(summary)


def _op_item(module: pytest.Module, name: str, op: "Op") -> pytest.Item:
    """A test function, so that marks and automatic fixtures apply as they do to any other."""

    def test() -> None:
        from kernelvet.model.target import Target
        from kernelvet.search.check import check

        if item.get_closest_marker("parametrize"):
            pytest.fail("an op takes no parameters from pytest: declare one op for each", False)
        chosen = module.config.option
        _run(
            item,
            check,
            Target(name, module.path.resolve()),
            place=chosen.kv_place or "auto",
            cases=chosen.kv_cases,
            seconds=chosen.kv_time,
            seed=chosen.kv_seed,
            out=module.config.invocation_params.dir / chosen.kv_out,
            keep_going=chosen.kv_keep_going,
            strict=chosen.kv_strict,
            replay_saved=True,
        )

    marks = [mark for marked in (op.function, op) for mark in getattr(marked, "pytestmark", ())]
    test.pytestmark = [*marks, pytest.mark.kernelvet]  # type: ignore[attr-defined]
    item = OpItem.from_parent(module, name=name, callobj=test)
    return item


def _run(item: pytest.Item, command: Callable[..., "Result"], *args: Any, **options: Any) -> None:
    from kernelvet.isolation.worker import Worker
    from kernelvet.reports.summary import describe_result

    config = item.config
    if _WORKER not in config.stash:
        config.stash[_WORKER] = Worker()
    try:
        options |= {"arch": config.option.kv_arch, "timeout": config.option.kv_timeout}
        result = command(*args, worker=config.stash[_WORKER], **options)
    except (RuledOut, Skipped) as error:
        raise pytest.skip.Exception(str(error), _use_item_location=True) from None
    except CannotCheck as error:
        raise pytest.fail.Exception(f"could not check: {error}", pytrace=False) from None
    if result.failures:
        pytest.fail(describe_result(result), pytrace=False)
    item.user_properties.append((_SUMMARY, describe_result(result)))


class OpItem(pytest.Function):
    """The check of one op."""

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class ReproducerFile(pytest.File):
    """A saved failure, which is a regression test."""

    def collect(self) -> Iterator[pytest.Item]:
        item = ReplayItem.from_parent(self, name="replay")
        item.add_marker("kernelvet")
        yield item


class ReplayItem(pytest.Item):
    """The replay of one reproducer."""

    def runtest(self) -> None:
        from kernelvet.search.replay import replay

        _run(self, replay, self.path, place=self.config.option.kv_place)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
