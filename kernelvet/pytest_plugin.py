"""Collects ops and reproducers as tests. It imports the engine only once there is one to run."""

import sys
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from kernelvet.model.errors import CannotCheck, RuledOut
from kernelvet.model.settings import (
    DEFAULT_FOLDER,
    DEFAULT_TIMEOUT,
    REPRODUCER_SUFFIX,
    parse_duration,
)

if TYPE_CHECKING:
    from kernelvet.isolation.worker import Worker
    from kernelvet.model.result import Result

_STARTED = pytest.StashKey[int]()
_WORKER: "pytest.StashKey[Worker]" = pytest.StashKey()
_SUMMARY = "kernelvet"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("kernelvet").addoption
    add("--kv-place", metavar="PLACE", help="auto (default), emulator, cuda:N or cpu")
    add("--kv-cases", type=int, metavar="N", help="distinct cases for each op")
    add("--kv-time", type=parse_duration, metavar="30s", help="time for each op")
    add("--kv-seed", type=int, metavar="N", help="repeat an earlier search")
    add("--kv-out", default=DEFAULT_FOLDER, metavar="DIR", help="folder for reproducers")
    add(
        "--kv-timeout",
        type=parse_duration,
        default=DEFAULT_TIMEOUT,
        metavar="20s",
        help="how long one case may run natively before it is a hang",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kernelvet: an op or a reproducer that kernelvet checks")
    config.stash[_STARTED] = getattr(config, "workerinput", {}).get(_SUMMARY, time.time_ns())


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput[_SUMMARY] = node.config.stash[_STARTED]


def pytest_unconfigure(config: pytest.Config) -> None:
    if _WORKER in config.stash:
        config.stash[_WORKER].close()


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: pytest.Collector, name: str, obj: object) -> Any:
    module = sys.modules.get("kernelvet.model.op")
    if module and type(obj) is module.Op and isinstance(collector, pytest.Module):
        return OpItem.from_parent(collector, name=name)
    return None


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, Any]:
    report = yield
    if report.failed and "triton" in sys.modules and isinstance(collector, pytest.Module):
        from kernelvet.harness.triton.collecting import collect_without_gpu

        return collect_without_gpu(collector, report)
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
        terminalreporter.section("kernelvet")
        for summary in summaries:
            terminalreporter.line(
                summary if terminalreporter.verbosity > 0 else summary.partition("\n")[0]
            )


class _Item(pytest.Item):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.add_marker("kernelvet")

    def result(self, **options: Any) -> "Result":
        raise NotImplementedError

    def runtest(self) -> None:
        from kernelvet.isolation.worker import Worker

        if _WORKER not in self.config.stash:
            self.config.stash[_WORKER] = Worker()
        from kernelvet.reports.summary import describe_result

        try:
            timeout = self.config.option.kv_timeout
            result = self.result(worker=self.config.stash[_WORKER], timeout=timeout)
        except RuledOut as error:
            raise pytest.skip.Exception(str(error)) from None
        except CannotCheck as error:
            raise pytest.fail.Exception(f"could not check: {error}", pytrace=False) from None
        if result.failures:
            pytest.fail(describe_result(result), pytrace=False)
        self.user_properties.append((_SUMMARY, describe_result(result)))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class OpItem(_Item):
    def result(self, **options: Any) -> "Result":
        from kernelvet.model.target import Target
        from kernelvet.search.check import check

        chosen = self.config.option
        return check(
            Target(self.name, self.path.resolve()),
            place=chosen.kv_place or "auto",
            cases=chosen.kv_cases,
            seconds=chosen.kv_time,
            seed=chosen.kv_seed,
            out=self.config.invocation_params.dir / chosen.kv_out,
            **options,
        )


class ReproducerFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield ReplayItem.from_parent(self, name="replay")


class ReplayItem(_Item):
    def result(self, **options: Any) -> "Result":
        from kernelvet.search.replay import replay

        return replay(self.path, place=self.config.option.kv_place, **options)
