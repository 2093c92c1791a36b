"""The manual against the code: its links, paths, command lines and study snippets, and the names that it must list."""

import re
import shlex
from pathlib import Path
from typing import get_args

import pytest
import typer

from gtb_platform.cli import app
from gtb_platform.models.registry import GROUPS, MODELS
from gtb_platform.stages.plan import plan
from gtb_platform.study.base import Settings
from gtb_platform.study.graph import METHODS
from gtb_platform.study.loading import BUILTIN, changed, load_study, study_files
from gtb_platform.study.study import Study

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
COMMANDS = typer.main.get_command(app).commands

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def prose(page):
    return FENCE.sub("", text(page))


def blocks(page, language):
    return [body for kind, body in FENCE.findall(text(page)) if kind == language]


def spans(markdown):
    return re.findall(r"`([^`]+)`", markdown)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def keys(annotation):
    """Of a block of settings and of all those within it."""
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        fields = annotation.model_fields
        return set(fields).union(*(keys(field.annotation) for field in fields.values()))
    return set().union(*map(keys, get_args(annotation)))


@pytest.fixture
def zones(tmp_path):
    """The first chapter's study, which the others add to."""
    (tmp_path / "zones.yaml").write_text(blocks("docs/first-forecast.md", "yaml")[0])
    return tmp_path / "zones.yaml"


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_links_to_every_page():
    assert [
        page for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in text("README.md")
    ] == []


@each_page
def test_source_paths_exist(page):
    paths = [span for span in spans(prose(page)) if re.fullmatch(r"(\w+/)+\w+\.(py|yaml)", span)]
    if page.name == "architecture.md":
        paths += [span for span in spans(prose(page)) if re.fullmatch(r"(\w+/)+", span)]
    assert [
        path for path in paths if not any((base / path).exists() for base in (ROOT, BUILTIN.parents[1]))
    ] == []


@each_page
def test_command_lines_parse(page, zones):
    scripts = [line for block in blocks(page, "sh") for line in re.split(r"\n|&&", block)]
    for line in [*scripts, *spans(prose(page))]:
        if not line.strip().startswith("gtb "):
            continue
        _, name, *arguments = shlex.split(line, comments=True)
        if name == "--help":
            continue
        # A sentence may name a command, or one of its options, and nothing else.
        options = {option for parameter in COMMANDS[name].params for option in parameter.opts}
        if line not in scripts and len(arguments) < 2 and options.issuperset(arguments):
            continue
        given = COMMANDS[name].make_context(name, arguments).params
        if given.get("study") in ("zones.yaml", *study_files(BUILTIN)):
            study = load_study(
                zones if given["study"] == "zones.yaml" else given["study"], given.get("changes") or ()
            )
            plan(study, (given.get("models") or "").replace(",", " ").split())


@each_page
def test_study_snippets_load(page, zones):
    for snippet in blocks(page, "yaml"):
        if snippet.startswith("name:"):
            (path := zones.with_name("whole.yaml")).write_text(snippet)
            plan(load_study(path))
        elif not snippet.startswith("storage:"):  # Dagster's own settings.
            parts = re.findall(r"^(\w+):(.*(?:\n .*)*)", snippet, re.M)
            assert parts, snippet
            plan(changed(load_study(zones), [f"{key}={value}" for key, value in parts]))


@pytest.mark.parametrize("name", Study.model_fields)
def test_the_study_reference_names_every_key_in_its_section(name):
    sections = dict(re.findall(r"^## (\w+)\n(.*?)(?=^## |\Z)", prose("docs/study.md"), re.S | re.M))
    inner = keys(Study.model_fields[name].annotation)
    # Blocks that several sections share are spelt out once.
    shared = {"models": "graph", "feeds": "data"}.get(name)
    named = re.findall(
        r"\w+", " ".join(spans(sections.get(name, sections["Keys"]) + sections.get(shared, "")))
    )
    assert name in spans(sections["Keys"])
    assert inner - set(named) == set()


def test_every_model_option_graph_and_command_is_named():
    named = {span for page in PAGES for span in spans(prose(page))}
    options = set().union(*(keys(spec.options) for spec in MODELS.values()))
    models = {
        name for name, spec in MODELS.items() if name not in GROUPS["operators"] and not spec.unavailable
    }
    assert (options | models | set(METHODS)) - named == set()
    assert [name for name in COMMANDS if f"`gtb {name}" not in text("docs/reference/commands.md")] == []
