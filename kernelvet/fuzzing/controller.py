"""Starts xdist's workers, and files what they send."""

import json
import os
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import pytest

from kernelvet.fuzzing.folder import Folder
from kernelvet.fuzzing.orders import KEY, SHIFTS, Orders
from kernelvet.fuzzing.records import Fault, Tally
from kernelvet.fuzzing.terminal import Progress
from kernelvet.model.errors import CannotCheck

_SECONDS_BETWEEN_REPORTS = 30


class _Controller:
    """A pytest plugin."""

    def __init__(self, orders: Orders, folder: Folder, progress: Progress) -> None:
        self.trouble: list[str] = []
        self._orders = orders
        self._folder = folder
        self._progress = progress
        self._started = self._reported = time.monotonic()
        self._workers = 0

    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def pytest_xdist_setupnodes(self, config: pytest.Config) -> None:
        # xdist would copy pytest into a remote worker's folder, which is the user's project.
        config.pluginmanager.getplugin("dsession").nodemanager.roots.clear()

    def pytest_configure_node(self, node: Any) -> None:
        left = self._orders.seconds - self.elapsed()
        orders = replace(self._orders, seconds=left, number=self._workers)
        node.workerinput[KEY] = json.dumps(asdict(orders))
        self._workers += 1

    def pytest_testnodedown(self, node: Any, error: object) -> None:
        if error and error != "keyboard-interrupt":
            self._progress.say(f"Worker {node.gateway.id} was lost; xdist starts another.")

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.trouble.append(report.longreprtext)

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> bool:
        self.trouble.append(excinfo.exconly())
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed and report.when == "call":
            self.trouble.append(report.longreprtext)
        for key, message in report.user_properties:
            if key == KEY:
                self._receive(*json.loads(str(message)))

    def _receive(self, event: str, content: dict[str, Any]) -> None:
        folder = self._folder
        folder.results.seconds = self.elapsed()
        match event:
            case "tally":
                folder.results.count(content["op"], Tally(**content["tally"]))
            case "source":
                folder.results.sources[content["file"]] = content["text"]
            case "corpus":
                folder.add_entry(content["op"], content["text"])
            case "unshrunk":
                folder.add_reproducer(content["file"], content["text"])
            case "fault":
                fault = Fault(**content["fault"])
                if folder.add_fault(fault, content["text"], content["replaces"]):
                    self._progress.say(f"\n{fault.report}\n")
        self._progress.update(folder.results)
        if event == "fault" or time.monotonic() > self._reported + _SECONDS_BETWEEN_REPORTS:
            self._reported = time.monotonic()
            folder.write_reports()


def run_workers(orders: Orders, workers: Sequence[str], folder: Folder, progress: Progress) -> None:
    """`workers` is xdist's own options. The reports are written however the run ends."""
    controller = _Controller(orders, folder, progress)
    for op in orders.ops:
        folder.results.count(op, Tally())
    folder.results.seeds.append(orders.seed)
    os.environ.pop("PYTEST_ADDOPTS", None)  # like the ini file, it is meant for the user's tests
    arguments = [
        *("--pyargs", "kernelvet.fuzzing.shifts", f"--config-file={os.devnull}", "--noconftest"),
        *("--disable-plugin-autoload", "-pxdist.plugin", "-pno:cacheprovider", "-pno:terminal"),
        *("--dist=each", f"--max-worker-restart={SHIFTS - 2}", "--assert=plain", *workers),
    ]
    try:
        status = pytest.main(arguments, plugins=[controller])
    finally:
        folder.results.seconds = controller.elapsed()
        folder.write_reports()
    if status == pytest.ExitCode.INTERRUPTED and not controller.trouble:
        raise KeyboardInterrupt
    if controller.trouble or status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        raise CannotCheck(f"the workers failed: {next(iter(controller.trouble), status)}")
