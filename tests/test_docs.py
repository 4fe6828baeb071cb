"""Runs the examples of each page, in order, in an empty folder.

- A block that starts with a file's name, as a comment, is that file.
- A `diff` block edits the file that it names.
- A `console` block is a command and its output, in which ... stands for any text.
- A block that starts with `# from <path>` quotes the source.
- The other Python blocks of a page make one test module.
"""

import doctest
import os
import re
import shlex

import pytest

from tests.project import ROOT, builds_extensions

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_BLOCK = re.compile(r"^```(python|cuda|diff|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_FILE_NAME = re.compile(r"(?:#|//) (\w+\.(?:py|cu))\n")
_QUOTE = re.compile(r"# from (\S+)\n")
# How long a search takes is no part of an example.
_VARYING = re.compile(
    r"(?<=case )\d+|[\d,.]+(?= ?(?:runs|cases?|launch(?:es)?|s)\b)|(?<=-)[0-9a-f]{8}"
)
_WITHOUT_A_GPU = os.environ | {"CUDA_VISIBLE_DEVICES": ""}


def steady(output):
    lines = [line.rstrip() for line in _VARYING.sub("N", output).strip().splitlines()]
    return "\n".join(lines) + "\n"


def run_command(project, block):
    command, _, shown = block.removeprefix("$ ").partition("\n")
    ran = project.run(*shlex.split(command), env=_WITHOUT_A_GPU)
    matches = doctest.OutputChecker().check_output(
        steady(shown), steady(ran.stdout), doctest.ELLIPSIS
    )
    assert matches, f"$ {command}\n{ran.stdout}{ran.stderr}"


def apply_diff(project, block):
    header, *lines = block.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    project.edit(header.removeprefix("--- ").strip(), old, new)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if _BLOCK.search(page.read_text())], ids=lambda page: page.stem
)
@pytest.mark.long
def test_the_examples_work(page, project):
    blocks = _BLOCK.findall(page.read_text())
    for library in re.findall(r"^import (torch|triton)$", page.read_text(), re.MULTILINE):
        pytest.importorskip(library)
    if "load_inline(" in page.read_text() and not builds_extensions():
        pytest.skip("needs PyTorch's build for CUDA 13, and ninja")
    module = ""
    for language, block in blocks:
        if language == "console":
            run_command(project, block)
        elif language == "diff":
            apply_diff(project, block)
        elif named := _FILE_NAME.match(block):
            project.write(named[1], block)
        elif quoted := _QUOTE.match(block):
            assert block[quoted.end() :] in (ROOT / quoted[1]).read_text()
        else:
            module += block
    if module:
        project.write("test_page.py", module + "\ndef test_it_imports(): pass")
        ran = project.run(
            "pytest", "test_page.py", "--kv-cases=30", "--kv-seed=0", env=_WITHOUT_A_GPU
        )
        assert ran.returncode == 0, ran.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_each_link_leads_somewhere(page):
    prose = _BLOCK.sub("", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
