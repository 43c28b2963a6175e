"""The manual's commands and snippets run, and its links lead somewhere."""

import contextlib
import io
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from saakscope.cli import build_parser, main

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs") / "demo"
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["demo", "-o", str(folder), "--json"]) == 0
    return folder, json.loads(printed.getvalue())


def test_the_demo_segments_and_flies(demo):
    folder, report = demo
    assert report["dice"]["soft tissue"] > 0.98
    assert report["dice"]["bone"] > 0.93
    assert report["flight"]["status"] == "open"
    assert (folder / "flight" / "flight.mp4").stat().st_size > 50_000


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=name_of
)
def test_commands_and_snippets_run(page, demo, cli, tmp_path, monkeypatch):
    shutil.copytree(demo[0], tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, name_of(page), "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if words := shlex.split(line, comments=True):
                assert words[0] == "saakscope", f"only our own commands go in sh blocks: {line}"
                finished = cli(*words[1:])
                assert finished.status == 0, line + finished.err


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files_and_headings(page):
    for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
        path, _, anchor = target.partition("#")
        linked = page.parent / path if path else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in slugs, target


def options_of(parser):
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for command in action.choices.values():
                yield from options_of(command)
        yield from action.option_strings[:1]


def test_every_option_is_documented():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    assert [option for option in options_of(build_parser()) if option not in manual] == []
