"""The manual: its Python runs, its commands parse, its links lead somewhere, and it covers the catalog."""

import re
import shlex
from pathlib import Path
from unittest import mock

import gymnasium
import pettingzoo
import pytest
import typer

from referral_envs import cli
from referral_envs.agents.registry import registered
from referral_envs.catalog import CATALOG

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FAMILY_PAGES = {
    "referral": ["referral.md", "your-data.md", "features.md", "sat.md"],
    "bandit": ["bandits.md"],
    "mdp": ["mdps.md"],
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_blocks_run(page, tmp_path, monkeypatch, request):
    for registry in (CATALOG, gymnasium.registry, pettingzoo.aec_registry, pettingzoo.parallel_registry):
        restoring = mock.patch.dict(registry)  # a page may register a family
        restoring.start()
        request.addfinalizer(restoring.stop)
    monkeypatch.chdir(tmp_path)
    for number, text in enumerate(blocks(page, "toml")):
        (tmp_path / ("suite.toml" if "[[tasks]]" in text else f"{number}.toml")).write_text(text)
    scope = {"__name__": "manual"}
    for code in blocks(page, "python"):
        exec(compile(code, page.name, "exec"), scope)
    assert len(scope) > 2


def test_commands_parse():
    text = "\n".join(block for page in PAGES for block in blocks(page, "(?:sh|console|bash)")).replace("\\\n", " ")
    lines = re.findall(r"(?:^|run )referral-envs (.*)", text, re.M)
    assert len(lines) > 10
    for line in lines:
        command, arguments = typer.main.get_command(cli.app), shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        options = {name for parameter in command.params for name in parameter.opts}
        assert {argument.partition("=")[0] for argument in arguments if argument.startswith("--")} <= options, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page.name == "README.md" or f"docs/{page.name}" in (ROOT / "README.md").read_text()


def test_every_id_keyword_and_agent_is_documented():
    for entry in CATALOG.values():
        text = "".join((ROOT / "docs" / name).read_text() for name in FAMILY_PAGES[entry.family])
        assert [name for name in (entry.id, *entry.config_class().settings()) if f"`{name}" not in text] == []
    assert [name for name in registered() if f"`{name}`" not in (ROOT / "docs" / "agents.md").read_text()] == []
