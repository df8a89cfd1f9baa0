"""Checks the manual against the code: its links, the completeness of its reference, and its programs."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pytest

import rlsuite
from rlsuite.cli.commands import COMMANDS
from rlsuite.envs import ENVIRONMENTS, get_env_class
from rlsuite.models import MODELS
from rlsuite.models.builder import resolve_options
from rlsuite.models.options import COMMON_OPTION_NAMES

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def list_code_blocks(page, language):
    return [code for block_language, code in CODE_BLOCK.findall(page.read_text()) if block_language == language]


def list_anchors(page):
    """Return the anchors that GitHub derives from the headings."""
    headings = re.findall(r"^#+ (.*)", CODE_BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def list_links(page):
    """Return the path and the anchor of each relative link."""
    targets = re.findall(r"\]\(([^)\s]+)\)", CODE_BLOCK.sub("", page.read_text()))
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


def find_undocumented_names(names, pages):
    code = " ".join(span for page in pages for span in re.findall(r"`[^`\n]+`", page.read_text()))
    return sorted(set(names) - set(re.findall(r"[\w-]+", code)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    broken_links = [
        f"{path}#{anchor}"
        for path, anchor in list_links(page)
        if not path.exists() or (anchor and anchor not in list_anchors(path))
    ]
    assert broken_links == []


def test_index_lists_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {path for path, _ in list_links(index)} == {index}


def test_settings_page_matches_the_fields():
    script = runpy.run_path(str(ROOT / "scripts/write_settings_reference.py"))
    assert script["PAGE_PATH"].read_text() == script["render_page"](), "run scripts/write_settings_reference.py"


def test_settings_page_lists_every_model_option():
    names = [*COMMON_OPTION_NAMES, *(name for model in MODELS for name in resolve_options(model, {}))]
    assert find_undocumented_names(names, [DOCS / "reference/settings.md"]) == []


def test_manual_lists_every_environment_setting():
    names = [name for env in ENVIRONMENTS for name in get_env_class(env).settings_class.model_fields]
    assert find_undocumented_names(names, [DOCS / "reference/environments.md", *DOCS.glob("problems/*.md")]) == []


@pytest.mark.parametrize("command", ["train corridor_reinforce", "play snake", *sorted(COMMANDS.keys() - {"train"})])
def test_manual_lists_every_flag(command, capsys):
    name, *arguments = command.split()
    with pytest.raises(SystemExit):
        COMMANDS[name]([*arguments, "--help"])
    flags = set(re.findall(r"^  (--[\w-]+)", capsys.readouterr().out, re.MULTILINE))
    words = {word for page in DOCS.rglob("*.md") for word in re.findall(r"--[\w-]+", page.read_text())}
    assert flags - {word.replace("--no-", "--") for word in words} == set()


def test_tutorial_runs_from_environment_to_onnx(run_cli, tmp_path, monkeypatch, capsys):
    page = DOCS / "tutorial.md"
    env_code, rules_code, *programs = list_code_blocks(page, "python")
    (tmp_path / "jobs.py").write_text(env_code)
    (tmp_path / "rules.py").write_text(rules_code)
    monkeypatch.chdir(tmp_path)
    commands = "".join(list_code_blocks(page, "sh"))
    for old, new in {
        "--steps 500000": "--steps 30000",
        "--steps 100000": "--steps 1",
        "episodes=300": "episodes=20",
    }.items():
        commands = commands.replace(old, new)
    for _, name, *arguments in map(shlex.split, commands.splitlines()):
        # A training command changes its process irreversibly, so it gets its own.
        if name in ("train", "resume"):
            result = run_cli(name, *arguments)
            assert result.returncode == 0, result.stderr
        else:
            COMMANDS[name](arguments)
    assert "The policy beats admit_all." in capsys.readouterr().out

    monkeypatch.syspath_prepend(tmp_path)
    for program in programs:
        exec(program, {})
    del sys.modules["jobs"]
    episode_return, actions = capsys.readouterr().out.splitlines()
    assert float(episode_return) > 5
    assert actions == "[1 0]"


def test_batched_environment_outscores_random_policy(tmp_path):
    (program,) = list_code_blocks(DOCS / "how-to/batched-environment.md", "python")
    (tmp_path / "jobs.py").write_text(program)
    settings = {"env": f"{tmp_path}/jobs.py:Jobs", "env.arrivals": "40", "steps": 30_000}
    (trial,) = rlsuite.train("custom_env", out=tmp_path / "run", **settings)["trials"]
    assert trial["score"] > 1.3 * trial["references"]["random"]
