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


def lookup(name: str) -> ModelSpec:
    if name.startswith(OWN_OPERATOR):
        return _network("OperatorNetwork", "own operator", True, 1, None)
    if ":" in name:
        return ModelSpec(name, "own model", o.OwnOptions)
    if name not in MODELS:
        raise StudyError(f"There is no model '{name}'. {suggest(name, [*MODELS, *GROUPS])} See `gtb models`.")
    if reason := MODELS[name].unavailable:
        raise StudyError(f"{name} cannot run: {reason}")
    return MODELS[name]
