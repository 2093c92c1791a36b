"""What every model must do, checked on a tiny seeded grid: ours, and a user's by its import path."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from gtb_platform.errors import GtbError, worded
from gtb_platform.graphs import Evidence, build_graph
from gtb_platform.models.neural.operators.catalogue import OPERATORS
from gtb_platform.models.options import NetworkOptions
from gtb_platform.models.protocol import Context, Model, walk
from gtb_platform.models.registry import MODELS, OWN_MODEL, lookup
from gtb_platform.panel import Array
from gtb_platform.stages import contract_grid as grid
from gtb_platform.stages.recipes import own_source
from gtb_platform.study.graph import GraphSettings
from gtb_platform.study.loading import validated
from gtb_platform.view import Kind, View

OWN_GRAPH = "graph:"
"""Prefix of the import path of a user's graph function, which is checked under a network that reads it."""

_SMALL = {"width": 8, "epochs": 1, "replay_steps": 1, "trees": 20, "context": 64, "path": Path()}
_WITHOUT_WEATHER = ("naive", "supplied", "pretrained", "window")
"""Families that read no weather by design. A class says so with `reads_weather = False`."""


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""


class _Broken(GtbError):
    """The model breaks a rule."""


class _Subject:
    """One model, and the fit on the plain grid that most checks compare with."""

    def __init__(self, name: str, options: dict[str, Any]) -> None:
        self.method = name.removeprefix(OWN_GRAPH) if name.startswith(OWN_GRAPH) else None
        self.name = "GraphConv" if self.method else name
        self.spec = lookup(self.name)
        own_source(self.method or self.name)
        small = {key: value for key, value in _SMALL.items() if key in self.spec.options.model_fields}
        self.options = validated(self.spec.options, {**self.spec.defaults, **small, **options}, name)
        self.kind: Kind = self.spec.kinds[0] if self.spec.kinds else "demand"  # type: ignore[assignment]

    def views(self, variant: str) -> list[View]:
        dataset = grid.dataset(variant, self.kind)
        return [View(dataset, origin) for origin in grid.ORIGINS]

    def fit(self, variant: str = "plain", links: str = "ring") -> Model:
        view = self.views(variant)[0]
        graph = grid.GRAPHS[links] if self.spec.graph or self.spec.family == OWN_MODEL else None
        if self.method:
            known = view.history((grid.DAYS_BEFORE - 2) * view.clock.width)[0]
            evidence = Evidence(view.nodes, known, view.clock.per_day, None, view.coordinates)
            graph = build_graph(GraphSettings(method=self.method), evidence)
        model = self.spec.load()(self.options, Context(self.name, 0, graph, grid.supplied()))
        model.fit(view)
        return model

    def first(self, variant: str = "plain", links: str = "ring") -> Array:
        """The first origin's forecast, from a new fit."""
        return walk(self.fit(variant, links), self.views(variant)[:1], adapt=True)[0]

    def restored(self) -> Model:
        return pickle.loads(self._plain[0])

    @cached_property
    def _plain(self) -> tuple[bytes, Array]:
        model = self.fit()
        return pickle.dumps(model), walk(model, self.views("plain"), adapt=True)

    @property
    def forecasts(self) -> Array:
        """[origin, slot, node] of the model that was never stored, adapting as it goes."""
        return self._plain[1]

    @cached_property
    def reloaded(self) -> Array:
        return walk(self.restored(), self.views("plain"), adapt=True)

    @cached_property
    def reference(self) -> Array:
        return self.again("plain")

    def again(self, variant: str) -> Array:
        """The first origin's forecast on other data, with no new fit."""
        return walk(self.restored(), self.views(variant)[:1], adapt=False)[0]


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise _Broken(fault)


def _same(first: Array, second: Array) -> bool:
    return np.allclose(first, second, rtol=1e-6, atol=0, equal_nan=True)


def _complete(forecast: Array, where: str) -> None:
    slots, nodes = grid.CLOCK.width, len(grid.NODES)
    _require(
        forecast.shape[-2:] in ((slots, nodes), (slots, nodes + 1)),
        f"predict should return [slot, node], here {(slots, nodes)}, and returns {forecast.shape[-2:]}.",
    )
    _require(np.isfinite(forecast[..., :nodes]).all(), f"Some forecasts are not finite {where}.")


def _forecasts(subject: _Subject) -> None:
    _complete(subject.forecasts, "on complete data")


def _gaps(subject: _Subject) -> None:
    model = subject.fit("patchy")
    _complete(walk(model, subject.views("patchy")[:2], adapt=True), "with gaps and a 10:00 origin")


def _future(subject: _Subject) -> None:
    fault = "Multiplying all that follows the origin by 100 changes the forecast"
    _require(_same(subject.first("wild after first"), subject.forecasts[0]), f"{fault} of a new fit.")
    wild = walk(subject.restored(), subject.views("wild after last"), adapt=True)
    _require(_same(wild, subject.reloaded), f"{fault} of a model that adapts.")


def _seed(subject: _Subject) -> None:
    second = walk(subject.fit(), subject.views("plain")[:2], adapt=True)
    _require(
        _same(second, subject.forecasts[:2]),
        "Two fits differ. Draw random numbers from `context.seed` alone.",
    )


def _storage(subject: _Subject) -> None:
    _require(
        _same(subject.reloaded, subject.forecasts), "A pickled and reloaded model gives other forecasts."
    )


def _weather(subject: _Subject) -> str | None:
    if not getattr(subject.spec.load(), "reads_weather", subject.spec.family not in _WITHOUT_WEATHER):
        return "It reads no weather, by design."
    _require(
        not np.array_equal(subject.again("cold tomorrow"), subject.reference, equal_nan=True),
        "Tomorrow's temperature is ignored. If that is meant, set `reads_weather = False` on the class.",
    )
    return None


def _days_apart(subject: _Subject) -> None:
    views = subject.views("plain")
    alone, after = (walk(subject.restored(), days, adapt=False)[-1] for days in (views[-1:], views))
    _require(_same(alone, after), "A forecast depends on which days were forecast before it.")
    if isinstance(subject.options, NetworkOptions):
        _require(
            _batches_apart(subject.restored(), views), "A batch of days differs from the days one by one."
        )


def _batches_apart(model: Model, views: list[View]) -> bool:
    """Training is in batches and forecasting is not, so the network itself is run on both."""
    import torch

    calls, days = [], []
    with torch.nn.modules.module.register_module_forward_hook(lambda *call: calls.append(call)):
        for view in views:
            model.predict(view)
            # The outermost module is the last to return.
            days.append(calls[-1])
    modules, inputs, outputs = zip(*days, strict=True)
    with torch.no_grad():
        together = modules[0](*map(torch.cat, zip(*inputs, strict=True)))
    return torch.allclose(together, torch.cat(outputs), rtol=1e-3, atol=1e-4)


def _odd_graphs(subject: _Subject) -> None:
    _complete(subject.first(links="identity"), "on the identity graph")
    _complete(subject.first(links="awkward"), "with an isolated node, a zero weight and weights near 1e6")


def _neighbours(subject: _Subject) -> str | None:
    if subject.name in OPERATORS and not OPERATORS[subject.name].reads_neighbours:
        return "It reads only the graph's shape, by design."
    moved = subject.again("other neighbours")[:, 0] != subject.reference[:, 0]
    _require(moved.any(), "The other nodes' history does not move a node's forecast.")
    return None


def _edge_weights(subject: _Subject) -> str | None:
    reads = not np.array_equal(subject.first(links="reweighted"), subject.forecasts[0])
    if subject.name not in MODELS:
        return None if reads else "It ignores edge weights."
    _require(reads == subject.spec.edge_weights, f"The catalogue is wrong: edge_weights should be {reads}.")
    return None


Check = Callable[[_Subject], str | None]
"""It raises on a fault, and returns the reason when it does not apply."""

CHECKS: dict[str, Check] = {
    "forecasts": _forecasts,
    "same seed": _seed,
    "future": _future,
    "storage": _storage,
    "gaps": _gaps,
    "weather": _weather,
    "days apart": _days_apart,
}
GRAPH_CHECKS: dict[str, Check] = {
    "odd graphs": _odd_graphs,
    "neighbours": _neighbours,
    "edge weights": _edge_weights,
}


def check_model(name: str, options: dict[str, Any] | None = None) -> list[Finding]:
    """`name` is in the registry, or the import path of a model, of an `operator:` or of a `graph:`."""
    subject, findings = _Subject(name, options or {}), []
    on_graph = subject.spec.graph and not subject.method
    for check, run in (CHECKS | GRAPH_CHECKS if on_graph else CHECKS).items():
        try:
            reason = run(subject)
            findings.append(Finding(check, "skipped" if reason else "passed", reason or ""))
        except Exception as error:
            detail = worded(error)
            findings.append(Finding(check, "failed", detail))
            # The other checks compare forecasts, so they mean nothing unless those exist and repeat.
            if run in (_forecasts, _seed):
                break
    return findings
