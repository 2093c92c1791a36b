"""From a study's list of models to the fits that it takes. This needs no data, so partitions come from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal, get_args

from gtb_platform.errors import StudyError, suggest
from gtb_platform.models.registry import GROUPS, MODELS, ModelSpec, lookup
from gtb_platform.stages.entries import check_entry, check_references, check_source, entries, options_of
from gtb_platform.study.base import Settings
from gtb_platform.study.combination import Rule
from gtb_platform.study.graph import GraphSettings
from gtb_platform.study.loading import validated
from gtb_platform.study.models import ModelSettings
from gtb_platform.study.study import Study

CONTROLS = ("identity", "shuffled")
RESERVED = ("final", *(rule + way for rule in get_args(Rule) for way in ("", "_bottom_up")))
NEVER_ADAPT = ("naive", "supplied", "trees", "ARIMA-X", "window", "pretrained", "pretrained with covariates")
MAX_FITS = 5_000


@dataclass(frozen=True)
class Recipe:
    """All that decides a model's forecasts, given the data. Its name in the study is no part of it."""

    model: str
    options: Settings
    seed: int
    graph: GraphSettings | None = None
    base: Recipe | None = None
    tuned_until: date | None = field(default=None, compare=False)

    @property
    def spec(self) -> ModelSpec:
        """A user's whole model is a graph model when its entry gives it a graph."""
        spec = lookup(self.model)
        return replace(spec, graph=True) if self.graph and not spec.graph else spec

    @property
    def chain(self) -> tuple[Recipe, ...]:
        """Itself, then its base, and so on."""
        return (self, *(self.base.chain if self.base else ()))


@dataclass(frozen=True)
class Fit:
    target: str
    name: str
    recipe: Recipe
    level: Literal["nodes", "total"]
    adapt: bool
    expert: bool
    """It enters `final`."""
    key: str
    """Its partition: the name, behind the target's when the study has several."""
    variant: str | None = None
    """`seed<n>` for one of several seeds, or the control graph of an ablation."""
    note: str | None = None

    @property
    def parent(self) -> str:
        return self.name.partition("@")[0]

    @property
    def adapts(self) -> bool:
        """It is allowed to, and has a way to."""
        return self.adapt and any(recipe.spec.family not in NEVER_ADAPT for recipe in self.recipe.chain)

    @property
    def one_of_seeds(self) -> bool:
        return (self.variant or "").startswith("seed")


def plan(study: Study, only: Sequence[str] = (), strict: bool = True) -> tuple[Fit, ...]:
    """Every fit of one window. `only` picks from the study's models, or names others of the registry.

    `strict` refuses settings that change nothing. Those of a past run can no longer be corrected.
    """
    listed = entries(study)
    chosen = listed
    if only:
        labels = {entry.label for entry in listed}
        wanted = [name for group in only for name in GROUPS.get(group, (group,))]
        for name in wanted:
            if name not in labels and name not in MODELS and ":" not in name:
                raise StudyError(f"There is no model '{name}'. {suggest(name, [*labels, *MODELS, *GROUPS])}")
        chosen = [entry for entry in listed if entry.label in wanted]
        chosen += [ModelSettings(model=name) for name in dict.fromkeys(wanted) if name not in labels]
    if strict:
        check_source(study.data)
        check_references(study, [*listed, *chosen])
        for entry in chosen:
            check_entry(entry)
            _require_a_target(study, entry, chosen if entry.label in only else ())
    fits = [
        fit
        for target in study.targets
        for entry in chosen
        for fit in _fits(study, target, entry, listed, strict)
    ]
    keys: set[str] = set()
    for fit in fits:
        if fit.key in keys or fit.name in RESERVED:
            raise StudyError(f"models: the name '{fit.name}' is taken. Give the entry another `name`.")
        keys.add(fit.key)
    if not fits or len(fits) * len(study.schedule) > MAX_FITS:
        count = len(fits) * len(study.schedule)
        raise StudyError(
            f"Models x targets x windows make {count:,} fits; a study has from 1 to {MAX_FITS:,}."
        )
    return tuple(fits)


def _require_a_target(study: Study, entry: ModelSettings, asked: Sequence[ModelSettings]) -> None:
    """A model that was asked for by name is never dropped in silence. `kinds` in a study is only a filter."""
    namesakes = [other for other in asked if other.label == entry.label] or [entry]
    named = bool(asked) or (entry in study.models and not entry.kinds)
    if named and not any(_covers(study, other, target) for other in namesakes for target in study.targets):
        kinds = " or ".join(entry.kinds or lookup(entry.model).kinds)
        raise StudyError(
            f"models.{entry.label}: it is for targets of kind {kinds}, and the study has none. "
            "Remove it, or say what the targets are in `kinds`."
        )


def _fits(
    study: Study, target: str, entry: ModelSettings, listed: list[ModelSettings], strict: bool
) -> Iterator[Fit]:
    if not _covers(study, entry, target):
        return
    recipe = _recipe(study, target, entry, listed, ())
    spec = recipe.spec
    prefix = f"{study.targets.index(target) if not target.isidentifier() else target}:" * (
        len(study.targets) > 1
    )
    fit = Fit(
        target,
        entry.label,
        recipe,
        entry.level or spec.level,
        study.adapt if entry.adapt is None else entry.adapt,
        spec.family not in ("naive", "supplied") if entry.aggregate is None else entry.aggregate,
        prefix + entry.label,
        note=entry.note,
    )
    if strict and entry.adapt and not fit.adapts:
        raise StudyError(f"models.{entry.label}: {entry.model} does not learn between fits. Remove `adapt`.")

    def variant(name: str, recipe: Recipe, expert: bool) -> Fit:
        suffix = f"@{name}"
        return replace(
            fit, name=fit.name + suffix, key=fit.key + suffix, recipe=recipe, variant=name, expert=expert
        )

    if entry.seeds == 1:
        yield fit
    else:
        for seed in range(study.seed, study.seed + entry.seeds):
            yield variant(f"seed{seed}", replace(recipe, seed=seed), fit.expert)
    ablated = entry.label in study.ablation if isinstance(study.ablation, tuple) else study.ablation
    graph = recipe.graph if fit.level == "nodes" else None
    if strict and ablated and not graph and isinstance(study.ablation, tuple):
        raise StudyError(f"ablation: {entry.label} uses no graph. Name a graph network.")
    if graph and ablated and graph.method not in CONTROLS:
        shuffled = graph.model_copy(update={"method": "shuffled", "of": graph.method})
        for control in (GraphSettings(method="identity"), shuffled):
            yield variant(control.method, replace(recipe, graph=control), False)


def _covers(study: Study, entry: ModelSettings, target: str) -> bool:
    if entry.targets:
        return target in entry.targets and (not entry.kinds or study.kind(target) in entry.kinds)
    if target in study.derived and not study.derived[target].direct:
        return False
    kinds = entry.kinds or lookup(entry.model).kinds
    return not kinds or study.kind(target) in kinds


def _recipe(
    study: Study, target: str, entry: ModelSettings, listed: list[ModelSettings], above: tuple[str, ...]
) -> Recipe:
    if entry.label in above:
        raise StudyError(f"models.{entry.label}: residuals_of goes round in a circle.")
    if entry.tuned_until and study.test[0] <= entry.tuned_until:
        raise StudyError(
            f"models.{entry.label} was tuned on data up to {entry.tuned_until}, so its scores from {study.test[0]} "
            f"would not be out of sample. Start the test period after {entry.tuned_until}, or run `gtb tune` on "
            "the original study with `--set test=` this period."
        )
    spec = lookup(entry.model)
    base = None
    if name := entry.residuals_of:
        own = (other for other in listed if other.label == name and _covers(study, other, target))
        base = _recipe(study, target, next(own, ModelSettings(model=name)), listed, (*above, entry.label))
    options = validated(spec.options, options_of(study, entry), f"Options of {entry.label}")
    graph = entry.graph or (study.graph if spec.graph else None)
    return Recipe(entry.model, options, study.seed, graph, base, entry.tuned_until)
