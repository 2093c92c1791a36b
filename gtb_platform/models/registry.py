"""Every model by name. Looking one up imports nothing heavy; building it does."""

from collections.abc import Mapping

from gtb_platform.errors import StudyError, suggest
from gtb_platform.models import options as o
from gtb_platform.models.neural.cells.catalogue import CELLS
from gtb_platform.models.neural.operators.catalogue import OPERATORS
from gtb_platform.models.outside.catalogue import OUTSIDE
from gtb_platform.models.spec import ModelSpec
from gtb_platform.models.windowed.catalogue import WINDOWED

_PERSISTENCE = ".baselines.persistence:Persistence"
_RIDGE = ".baselines.ridge:Ridge"
_BOOSTING = ".baselines.boosting:Boosting"
_SUPPLIED = ".baselines.supplied:Supplied"
_SPLINES = {"knots": (0.05, 0.2, 0.4, 0.6, 0.8, 0.93), "forgetting": 1.0}

_BASELINES = {
    "persistence": ModelSpec(_PERSISTENCE, "naive", o.PersistenceOptions, cost=0),
    "persistence_week": ModelSpec(_PERSISTENCE, "naive", o.PersistenceOptions, {"season": "long"}, cost=0),
    "profile": ModelSpec(_PERSISTENCE, "naive", o.PersistenceOptions, {"seasons": 7}, cost=0),
    "ridge": ModelSpec(_RIDGE, "linear", o.RidgeOptions),
    "gam": ModelSpec(_RIDGE, "additive", o.RidgeOptions, _SPLINES, cost=2),
    "gam_national": ModelSpec(_RIDGE, "additive", o.RidgeOptions, _SPLINES, level="total", cost=0.3),
    "kalman": ModelSpec(".baselines.kalman:Kalman", "linear", o.KalmanOptions, cost=2),
    "adaptive": ModelSpec(".baselines.kalman:Adaptive", "linear", o.KalmanOptions, cost=2),
    "lightgbm": ModelSpec(_BOOSTING, "trees", o.BoostingOptions, runtime="lightgbm", cost=2),
    "lightgbm_national": ModelSpec(_BOOSTING, "trees", o.BoostingOptions, level="total", runtime="lightgbm"),
    "lstm": ModelSpec(".neural.lstm:Lstm", "recurrent", o.NetworkOptions, level="total", runtime="torch"),
    "station_network": ModelSpec(
        ".neural.station_network:StationNetwork",
        "generation",
        o.NetworkOptions,
        {"width": 128, "epochs": 30, "batch": 16, "dropout": 0.1, "decay": 0.3},
        runtime="torch",
        cost=2,
        kinds=("wind", "solar"),
    ),
    "additive_graph": ModelSpec(
        ".neural.additive:AdditiveGraph",
        "additive graph",
        o.NetworkOptions,
        {"width": 32},
        runtime="torch",
        graph=True,
        edge_weights=True,
        cost=3,
    ),
    "file": ModelSpec(_SUPPLIED, "supplied", o.FileOptions, cost=0),
    "published": ModelSpec(_SUPPLIED, "supplied", cost=0),
}


def _network(path: str, family: str, edge_weights: bool, cost: float, unavailable: str | None) -> ModelSpec:
    return ModelSpec(
        f".neural.graph_network:{path}",
        family,
        o.NetworkOptions,
        runtime="torch",
        graph=True,
        edge_weights=edge_weights,
        cost=cost,
        unavailable=unavailable,
    )


MODELS: Mapping[str, ModelSpec] = {
    **_BASELINES,
    **OUTSIDE,
    **WINDOWED,
    **{
        n: _network("OperatorNetwork", s.family, s.edge_weights, s.cost, s.unavailable)
        for n, s in OPERATORS.items()
    },
    **{n: _network("CellNetwork", s.family, s.edge_weights, s.cost, None) for n, s in CELLS.items()},
}

GROUPS: Mapping[str, tuple[str, ...]] = {
    "operators": tuple(name for name, spec in OPERATORS.items() if not spec.unavailable),
    "cells": tuple(CELLS),
}
"""Names that stand for many models."""

OWN_OPERATOR = "operator:"
"""Prefix of the import path of a user's convolution. A path without it is a whole model."""
OWN_MODEL = "own model"
"""The family of a user's whole model."""

_WITH_HEADS = (
    *("GATConv", "GATv2Conv", "SuperGATConv", "TransformerConv", "DNAConv", "FeaStConv", "GPSConv"),
    *("RGATConv", "HANConv", "HGTConv", "HEATConv"),
)
_NO_WINDOW_NETWORK_READS = {"heads", "dropout", "unrolled", "replay_steps", "replay_rate"}
_UNREAD: Mapping[str, set[str]] = {
    **{name: {"unrolled"} if name in _WITH_HEADS else {"unrolled", "heads"} for name in OPERATORS},
    **{name: {"layers", "heads", "dropout"} for name in CELLS},
    "lstm": {"layers", "heads", "dropout", "unrolled", "arguments"},
    "station_network": {"heads", "unrolled", "arguments"},
    "additive_graph": {"unrolled"},
    "dlinear": _NO_WINDOW_NETWORK_READS | {"width", "layers", "arguments"},
    "window_lstm": _NO_WINDOW_NETWORK_READS | {"layers", "arguments"},
    "window_cell": _NO_WINDOW_NETWORK_READS | {"layers"},
    "tde_gnn": _NO_WINDOW_NETWORK_READS | {"arguments"},
    "stid": _NO_WINDOW_NETWORK_READS | {"arguments"},
}


def unread(name: str) -> set[str]:
    """All networks share one class of options, and these are the ones that mean nothing to this one."""
    return {"unrolled"} if name.startswith(OWN_OPERATOR) else _UNREAD.get(name, set())


def is_random(name: str) -> bool:
    """Whether its forecasts may depend on the seed. Window models draw their origins from a large data set."""
    spec = lookup(name)
    trained = spec.runtime != "numpy" and "checkpoint" not in spec.defaults
    return trained or spec.family in ("window", OWN_MODEL)


def lookup(name: str) -> ModelSpec:
    if name.startswith(OWN_OPERATOR):
        return _network("OperatorNetwork", "own operator", True, 1, None)
    if ":" in name:
        return ModelSpec(name, OWN_MODEL, o.OwnOptions)
    if name not in MODELS:
        raise StudyError(f"There is no model '{name}'. {suggest(name, [*MODELS, *GROUPS])} See `gtb models`.")
    if reason := MODELS[name].unavailable:
        raise StudyError(f"{name} cannot run: {reason}")
    return MODELS[name]
