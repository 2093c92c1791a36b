"""A study's list of models, spelt out. A setting that would change nothing is refused here."""

from collections.abc import Sequence
from typing import Any

from gtb_platform.errors import StudyError, suggest
from gtb_platform.models.defaults import DEFAULT_MODELS
from gtb_platform.models.registry import GROUPS, MODELS, OWN_MODEL, OWN_OPERATOR, is_random, lookup, unread
from gtb_platform.study.data import DataSettings, TableSettings
from gtb_platform.study.models import ModelSettings
from gtb_platform.study.study import Study

_FOR_ANY_SOURCE = {"source", "targets", "known_ahead", "past_only", "timezone", "country"}
_FOR_SOURCE = {
    "table": {*TableSettings.model_fields, "weather", "temperature"},
    "france": {"path"},
    "benchmark": {"path", "benchmark", "mirror"},
    "synthetic": set(),
}


def entries(study: Study) -> list[ModelSettings]:
    """The study's models with groups spelt out. An entry of its own overrides a group's."""
    grouped: dict[tuple[str, tuple[str, ...], tuple[str, ...]], ModelSettings] = {}
    own = {}
    for entry in study.models:
        if entry.model == "default" or entry.model in GROUPS:
            members = _members(entry)
        else:
            if (key := (entry.label, entry.targets, entry.kinds)) in own:
                raise StudyError(f"models: '{entry.label}' is listed twice. Give one of them a `name`.")
            own[key] = entry
            members = [entry]
        grouped |= {(member.label, member.targets, member.kinds): member for member in members}
    kept = {key: entry for key, entry in grouped.items() if key in own or (key[0], (), ()) not in own}
    return list((kept | own).values())


def options_of(study: Study, entry: ModelSettings) -> dict[str, Any]:
    """Its own, over those of the study's `network` that it reads, over the model's defaults."""
    spec = lookup(entry.model)
    shared = {key: value for key, value in study.network.items() if spec.graph and key in _read(entry.model)}
    return {**spec.defaults, **shared, **entry.options}


def check_entry(entry: ModelSettings) -> None:
    if dead := sorted(set(entry.options) & unread(entry.model)):
        raise StudyError(
            f"Options of {entry.label}: {entry.model} does not read '{dead[0]}'. "
            f"Remove it, or choose from: {', '.join(_read(entry.model))}."
        )
    spec = lookup(entry.model)
    if entry.graph and not spec.graph and spec.family != OWN_MODEL:
        raise StudyError(f"models.{entry.label}: {entry.model} reads no graph. Remove `graph`.")
    if entry.graph and (entry.level or spec.level) == "total":
        raise StudyError(f"models.{entry.label}: the total is one series, and has no graph. Remove `graph`.")
    if entry.seeds > 1 and not is_random(entry.model):
        raise StudyError(f"models.{entry.label}: {entry.model} is the same for every seed. Remove `seeds`.")


def check_source(data: DataSettings) -> None:
    """`ignore`, say, would leave a French region in the total without a word."""
    read = _FOR_ANY_SOURCE | _FOR_SOURCE[data.source]
    for key in sorted(set(data.model_dump(exclude_defaults=True)) - read):
        raise StudyError(f"data.{key} does not apply to `source: {data.source}`. Remove it.")


def check_references(study: Study, known: Sequence[ModelSettings]) -> None:
    """The study's other keys, against the `known` models: those that it lists, and those run in their place."""
    labels, onto = [entry.label for entry in known], study.combination.onto
    named = [("ablation", name) for name in study.ablation] if isinstance(study.ablation, tuple) else []
    for field, name in named + ([("combination.onto", onto)] if onto else []):
        if name not in labels:
            raise StudyError(f"{field}: there is no model '{name}' in the study. {suggest(name, labels)}")
    bases = {entry.residuals_of for entry in known if entry.residuals_of} - set(labels)
    used = {entry.model for entry in known} | bases
    networks = [name for name, spec in MODELS.items() if spec.graph and not spec.unavailable]
    own = [name for name in used if name in networks or name.startswith(OWN_OPERATOR)]
    # With no graph network in the study, the block waits for one, and only its spelling is checked.
    read = dict.fromkeys(key for name in sorted(own) or networks for key in _read(name))
    for key in study.network:
        if key not in read:
            raise StudyError(f"network: no graph network of the study reads '{key}'. {suggest(key, read)}")


def _members(group: ModelSettings) -> list[ModelSettings]:
    """Each member gets the group's options that it reads. One that none reads is left for them to refuse."""
    given = group.model_dump(exclude_defaults=True, exclude={"model"})
    if dead := [key for key in given if group.model == "default" or key == "name"]:
        raise StudyError(
            f"models: the group '{group.model}' takes no `{dead[0]}`. Set it on an entry for one model."
        )
    if group.model == "default":
        return list(DEFAULT_MODELS)
    names = GROUPS[group.model]
    read = {key for name in names for key in _read(name)}

    def options(name: str) -> dict[str, Any]:
        return {key: value for key, value in group.options.items() if key not in read & unread(name)}

    return [group.model_copy(update={"model": name, "options": options(name)}) for name in names]


def _read(model: str) -> list[str]:
    dead = unread(model)
    return [key for key in lookup(model).options.model_fields if key not in dead]
