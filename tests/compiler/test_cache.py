import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from kernelvet.compiler import cache
from kernelvet.model.files import write_atomically

KIBIBYTE = bytes(1024)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNELVET_CACHE", str(tmp_path))
    return tmp_path


def test_parallel_writers_and_damage_never_give_a_wrong_entry(folder):
    content = bytes(range(256)) * 4000
    with ThreadPoolExecutor(8) as pool:
        found = set(pool.map(lambda _: cache.cached(["key"], lambda: content), range(64)))
    assert found == {content}
    (entry,) = folder.iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cache.cached(["key"], lambda: b"built again") == b"built again"


def test_parallel_writers_stay_near_the_limit(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 2**17)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda n: cache.cached([n], lambda: KIBIBYTE), range(200))) == {
            KIBIBYTE
        }
    assert sum(entry.stat().st_size for entry in folder.iterdir()) == pytest.approx(2**17, rel=0.1)


def test_what_went_unused_for_longest_goes_first_and_only_if_it_is_ours(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 2500)
    going = ["a" * 64, f"mutants/{'b' * 24}/project/k.cu", f"triton/{'C' * 52}/k.ptx"]
    staying = ["notes.txt", "triton/setup.py", "mutants/mine/k.cu", read_since := "d" * 64]
    for name in going + staying:
        write_atomically(folder / name, KIBIBYTE)
        os.utime(folder / name, (3 if name == read_since else 2, 1))
    cache.cached(["new"], lambda: KIBIBYTE)
    assert [name for name in going + staying if (folder / name).exists()] == staying
    assert cache.cached(["new"], lambda: b"built again") == KIBIBYTE
