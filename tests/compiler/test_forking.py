import os
import threading

import pytest

from kernelvet.compiler.forking import in_a_fork


def test_only_the_result_comes_back():
    touched = []
    assert in_a_fork(lambda: touched.append(1) or len(touched)) == 1
    assert not touched


@pytest.mark.parametrize(
    ("function", "error"),
    [(lambda: 1 / 0, ZeroDivisionError), (lambda: os._exit(0), ChildProcessError)],
)
def test_a_failure_comes_back(function, error):
    with pytest.raises(error):
        in_a_fork(function)


def test_an_idle_thread_brings_no_warning(recwarn):
    done = threading.Event()
    threading.Thread(target=done.wait, daemon=True).start()
    in_a_fork(int)
    done.set()
    assert not recwarn
