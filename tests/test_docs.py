"""Every snippet and command in the manual runs."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page(page, run, examples, tmp_path, monkeypatch):
    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})
    for command in re.findall(r"(?:^|bin/)chainbound (.*)", "".join(blocks(page, "sh")), re.MULTILINE):
        result = run(*shlex.split(command))
        assert result.exit_code == 0, result.stderr
        assert page.name != "README.md" or result.stdout in "".join(blocks(page, "text"))
    for link in re.findall(r"\]\(([\w/.-]+\.md)", page.read_text(encoding="utf-8")):
        assert (page.parent / link).exists()
