"""From a choice of settings to an entry of the study, so that what a search tries is exactly what it writes."""

from collections.abc import Sequence
from typing import Any

from gtb_platform.errors import StudyError, suggest
from gtb_platform.models.options import NetworkOptions
from gtb_platform.models.registry import GROUPS, OWN_OPERATOR, unread
from gtb_platform.stages.entries import entries
from gtb_platform.stages.plan import Fit, plan
from gtb_platform.study.base import Settings
from gtb_platform.study.loading import validated
from gtb_platform.study.models import ModelSettings
from gtb_platform.study.study import Study

TUNED = "tuned"
"""The name of the entry that a search adds to the study."""

Choice = dict[str, Any]
"""A value for each searched setting."""


class Space:
    """The study's search space, less the settings that its starting network lacks. It needs no data."""

    def __init__(self, study: Study) -> None:
        self.study, self.start = study, _starting_fit(study)
        recipe = self.start.recipe
        applies = {
            "operator": _is_operator(recipe.model),
            "graph": recipe.graph is not None and self.start.level == "nodes",
            **dict.fromkeys(unread(recipe.model), False),
        }
        self.values: dict[str, Sequence[Any]] = {
            name: values for name, values in study.tuning.space if values and applies.get(name, True)
        }
        if not self.values:
            raise StudyError(f"tuning.space: none of the settings listed applies to {recipe.model}.")
        for name in self.values.get("operator", ()):
            if not _is_operator(name):
                advice = suggest(name, GROUPS["operators"])
                raise StudyError(f"tuning.space.operator: '{name}' is not a convolution. {advice}")
        for name, values in self.values.items():
            for value in values:
                self.fit({name: value})

    def entry(self, choice: Choice) -> dict[str, Any]:
        start, graph = self.start, self.start.recipe.graph
        listed = (e for e in entries(self.study) if e.label == start.parent and _suits(self.study, e, start))
        entry = _given(next(listed, ModelSettings(model=start.recipe.model)))
        entry |= {"name": TUNED, "targets": [start.target]}
        options = entry.get("options", {}) | {
            k: v for k, v in choice.items() if k not in ("operator", "graph")
        }
        if choice.get("operator", entry["model"]) != entry["model"]:
            entry["model"] = choice["operator"]
            for name in ("arguments", *unread(entry["model"])):
                options.pop(name, None)
        if "graph" in choice and graph:
            unused = {"path", "neighbours"} if graph.path and choice["graph"] != "supplied" else set()
            kept = {name: value for name, value in _given(graph).items() if name not in unused}
            entry["graph"] = kept | {"method": choice["graph"]}
        return entry | {"options": options}

    def study_with(self, entry: dict[str, Any]) -> dict[str, Any]:
        others = [_given(other) for other in self.study.models if other.label != TUNED]
        return _given(self.study) | {"models": [*others, entry]}

    def fit(self, choice: Choice) -> Fit:
        return plan(validated(Study, self.study_with(self.entry(choice)), "tuning.space"), [TUNED])[0]


def _given(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(mode="json", exclude_unset=True)


def _is_operator(name: str) -> bool:
    return name in GROUPS["operators"] or name.startswith(OWN_OPERATOR)


def _suits(study: Study, entry: ModelSettings, fit: Fit) -> bool:
    """Entries may share a name when they are for other targets."""
    kinds = entry.kinds or [study.kind(fit.target)]
    return fit.target in (entry.targets or study.targets) and study.kind(fit.target) in kinds


def _starting_fit(study: Study) -> Fit:
    model, target = study.tuning.model, study.tuning.target
    if target and target not in study.targets:
        raise StudyError(f"tuning.target: there is no target '{target}'. {suggest(target, study.targets)}")
    fits = (
        plan(study, [model])
        if model
        else [fit for fit in (*plan(study), *plan(study, ["GraphConv"])) if fit.recipe.graph]
    )
    for fit in fits:
        if isinstance(fit.recipe.options, NetworkOptions) and fit.target == (target or fit.target):
            return fit
    raise StudyError(f"tuning.model: '{model or 'GraphConv'}' is not a network of {target or 'any target'}.")
