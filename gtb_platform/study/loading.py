"""From a name or a file, and the command line's overrides, to a validated study."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ValidationError

from gtb_platform.errors import StudyError, suggest
from gtb_platform.study.study import Study

BUILTIN = Path(__file__).parent / "builtin"
MAX_BYTES = 1 << 20
MAX_DEPTH = 20
MAX_VALUES = 100_000

_NO_BREAK = "\N{NO-BREAK SPACE}".encode()
_LAYOUT = re.compile(rb"(?m)(?:^|:)(?:[ -]|%b)+" % _NO_BREAK)
"""Indents, and the space after a key: text copied from a web page has no-break spaces there."""


class _Loader(yaml.SafeLoader):
    """YAML as users mean it: `NO` is Norway, `10:00` a time and `007` a name, and a repeated key is an error.

    Scalars stay text, but for true, false, null and plain numbers; the settings then say what each must be.
    """

    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"'{key.value}' is set twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _tag, _pattern in {
    "bool": r"(?i:true|false)",
    "null": r"~|null|",
    "merge": "<<",
    "int": r"-?(0|[1-9]\d*)",
    "float": r"-?\d+(\.\d+(e[-+]?\d+)?|e[-+]?\d+)",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def study_files(folder: Path) -> dict[str, Path]:
    return {path.stem: path for pattern in ("*.yaml", "*.yml") for path in sorted(folder.glob(pattern))}


def study_named(name: str, folder: Path) -> Study | None:
    """The study that goes by this `name` in the UI: one in `folder`, whatever its file is called, or built in."""
    builtin = study_files(BUILTIN)
    for path in [*reversed(study_files(folder).values()), *filter(None, [builtin.get(name)])]:
        with suppress(StudyError, OSError):
            if (study := load_study(path)).name.replace("-", "_") == name.replace("-", "_"):
                return study
    return None


def load_study(name: str | Path, changes: Sequence[str] = (), folder: Path | None = None) -> Study:
    """`name` is a path, or a study that is built in or in `folder`. `changes` are `dotted.key=value`."""
    known = study_files(BUILTIN) | (study_files(folder) if folder else {})
    path = known.get(str(name), Path(name).expanduser())
    if not path.is_file():
        raise StudyError(f"There is no study or study file '{name}'. {suggest(str(name), known)}")
    if path.stat().st_size > MAX_BYTES:
        raise StudyError(f"{path} is over the {MAX_BYTES >> 20} MB that a study file may have.")
    given = _parse(_LAYOUT.sub(lambda gap: gap[0].replace(_NO_BREAK, b" "), path.read_bytes()), str(path))
    if not isinstance(given, dict):
        raise StudyError(f"{path} is not a study: it should hold `name`, `data` and `test`.")
    study = _anchored(validated(Study, given, str(path)), path.resolve().parent)
    return changed(study, changes) if changes else study


def changed[Block: BaseModel](study: Block, changes: Sequence[str]) -> Block:
    """An entry of `models` is reached by its name: `models.GCNConv.seeds=5`. Paths start from here."""
    given = study.model_dump(mode="json", exclude_unset=True)
    for change in changes:
        key, equals, text = change.partition("=")
        if not equals:
            raise StudyError(f"'{change}' should read KEY=VALUE, such as network.width=128.")
        *parents, last = key.strip().split(".")
        block = given
        for part in parents:
            block = _inside(block, part)
        if not isinstance(block, dict):
            raise StudyError(f"{key}: name one of the entry's settings, such as {key}.seeds.")
        block[last] = _parse(text, key)
    return _anchored(validated(type(study), given, "--set"), Path.cwd())


def validated[Block: BaseModel](kind: type[Block], given: Any, where: str) -> Block:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        empty = [fault["loc"] for fault in error.errors() if fault["input"] is None]
        if (rest := reduce(_without, empty, given)) != given:
            return validated(kind, rest, where)
        faults = [
            (".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, "), fault)
            for fault in error.errors()
        ]
        lines = [f"{field}: " * bool(field) + message + _nearest(fault) for field, message, fault in faults]
        raise StudyError(f"{where}: " + "\n  ".join(lines[:10])) from None


def _without(item: Any, place: tuple[int | str, ...]) -> Any:
    """A setting that was left empty stands for its default."""
    if isinstance(item, list):
        return [_without(part, place[1:]) if (at,) == place[:1] else part for at, part in enumerate(item)]
    if not isinstance(item, dict) or not place or place[0] not in item:
        return item
    if item[place[0]] is None:
        return {key: value for key, value in item.items() if key != place[0]}
    return item | {place[0]: _without(item[place[0]], place[1:])}


def _nearest(fault: Any) -> str:
    if fault["type"] != "literal_error":
        return ""
    advice = suggest(str(fault["input"]), re.findall(r"'([^']*)'", fault["ctx"]["expected"]))
    return f". {advice}" if advice.startswith("Did") else ""


def _inside(block: Any, part: str) -> Any:
    if isinstance(block, dict):
        if block.get(part) is None:
            block[part] = [{"model": "default"}] if part == "models" else {}
        return block[part]
    if not isinstance(block, list) or not all(isinstance(entry, dict) for entry in block):
        raise StudyError(f"'{part}' cannot be set: what comes before it holds no further settings.")
    for entry in block:
        if (entry.get("name") or entry["model"]) == part:
            return entry
    block.append({"model": part})
    return block[-1]


def _parse(text: str | bytes, where: str) -> Any:
    try:
        depth = 0
        for event in yaml.parse(text, _Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise StudyError(f"{where} nests deeper than {MAX_DEPTH} levels.")
        given = yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise StudyError(f"{where} is not valid YAML (UTF-8, indented with spaces): {error}") from None
    # Aliases let a small file stand for a huge or endless tree.
    pending, count = [given], 0
    while pending:
        item = pending.pop()
        pending.extend(item.values() if isinstance(item, dict) else item if isinstance(item, list) else ())
        if (count := count + 1) + len(pending) > MAX_VALUES:
            raise StudyError(f"{where} holds more than {MAX_VALUES:,} values.")
    return given


def _anchored(item: Any, folder: Path) -> Any:
    """The same settings with every path made absolute, from `folder`."""
    if isinstance(item, Path):
        return folder / item.expanduser()
    if isinstance(item, tuple):
        return tuple(_anchored(part, folder) for part in item)
    if isinstance(item, dict) and isinstance(item.get("path"), str):
        return item | {"path": str(_anchored(Path(item["path"]), folder))}
    if isinstance(item, BaseModel):
        return item.model_copy(
            update={key: _anchored(getattr(item, key), folder) for key in item.model_fields_set}
        )
    return item
