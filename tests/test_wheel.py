"""What users install."""

import os
import shutil
import zipfile
from pathlib import Path

from tests.project import ROOT, Project

_CACHES = shutil.ignore_patterns("__pycache__")


def test_the_wheel_holds_the_whole_package_and_works_alone(project, tmp_path):
    source = tmp_path / "source"
    for folder in ("kernelvet", "ops", "references", "strategies", "tests", "benchmarks"):
        shutil.copytree(ROOT / folder, source / folder, symlinks=True, ignore=_CACHES)
    for file in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / file, source)
    wanted = {
        str(Path(folder, name).relative_to(source))
        for folder, _, names in os.walk(source / "kernelvet", followlinks=True)
        for name in names
    }
    offline = ("--no-deps", "--no-build-isolation", "--no-index")
    built = Project(source).run("pip", "wheel", *offline, "--wheel-dir", tmp_path, ".")
    assert built.returncode == 0, built.stderr

    (file,) = tmp_path.glob("kernelvet-*-py3-none-any.whl")
    with zipfile.ZipFile(file) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted
        wheel.extractall(site := tmp_path / "site")

    installed = os.environ | {"PYTHONPATH": str(site)}
    project.write(
        "test_place.py",
        f"""
        import kernelvet
        from kernelvet.ops import shuffle_channel
        assert kernelvet.__file__.startswith({str(site)!r})
        """,
    )
    checked = project.kernelvet("check", "test_place.py", "--cases=5", env=installed)
    assert "shuffle_channel: passed 5 cases" in checked.stdout, checked.stderr
