import pytest

from gtb_platform.errors import StudyError
from gtb_platform.stages.plan import plan
from gtb_platform.study.loading import BUILTIN, load_study, study_files, validated
from gtb_platform.study.study import Study


def study(**settings):
    given = {"name": "a", "data": {"source": "synthetic", "targets": ["load"]}, "test": "2023"}
    return validated(Study, given | settings, "study")


def keys(only=(), **settings):
    return [fit.key for fit in plan(study(**settings), only)]


@pytest.mark.parametrize("name", study_files(BUILTIN))
def test_every_built_in_study_has_a_plan_under_its_own_name(name):
    built_in = load_study(name)
    assert built_in.name == name and plan(built_in)


def test_seeds_and_controls_are_fits_of_their_own_and_controls_are_no_experts():
    fits = plan(study(models=[{"model": "GCNConv", "seeds": 2}, "ridge"], ablation=True))
    assert {fit.key: (fit.recipe.seed, fit.expert) for fit in fits} == {
        "GCNConv@seed0": (0, True),
        "GCNConv@seed1": (1, True),
        "GCNConv@identity": (0, False),
        "GCNConv@shuffled": (0, False),
        "ridge": (0, True),
    }


def test_a_derived_target_is_fitted_only_when_direct():
    data = {"source": "synthetic", "targets": ["load", "wind"]}
    derived = {"net": "load - wind", "sum": {"formula": "load + wind", "direct": True}}
    assert keys(data=data, derived=derived, models=["ridge"]) == ["load:ridge", "wind:ridge", "sum:ridge"]


def test_only_keeps_the_study_s_options_and_reaches_other_models():
    models = ["ridge", {"model": "GCNConv", "options": {"width": 8}}]
    own, other = plan(study(models=models, network={"width": 24}), ["GCNConv", "SAGEConv"])
    assert [(fit.key, fit.recipe.options.width) for fit in (own, other)] == [("GCNConv", 8), ("SAGEConv", 24)]


def test_shared_options_reach_the_models_that_read_them_and_change_no_other():
    models, network = ["GATConv", "GConvGRU", "tde_gnn"], {"dropout": 0.2, "unrolled": True, "lags": 3}
    fits = plan(study(models=models, network=network))
    shared = [fit.recipe.options.model_dump(include=set(network), exclude_unset=True) for fit in fits]
    assert shared == [{"dropout": 0.2}, {"unrolled": True}, {"lags": 3}]
    group = plan(study(models=[{"model": "operators", "options": {"heads": 4}}]))
    heads = {fit.key: fit.recipe.options.heads for fit in group}
    assert (heads["GATConv"], heads["GCNConv"]) == (4, 2)


def test_a_target_must_pass_both_filters_of_an_entry():
    data = {"source": "synthetic", "targets": ["load", "wind"]}
    entry = {"model": "ridge", "targets": ["load", "wind"], "kinds": "wind"}
    assert keys(data=data, models=[entry]) == ["wind:ridge"]


def test_a_model_of_the_total_has_no_control_graphs():
    assert keys(models=[{"model": "GCNConv", "level": "total"}], ablation=True) == ["GCNConv"]


def test_part_of_a_day_of_warm_up_is_a_day():
    first = study(windows={"length": "once", "warmup": "12h"}).schedule[0]
    assert (str(first.first), str(first.last)) == ("2022-12-31", "2022-12-31")


def test_an_entry_overrides_its_group():
    fits = plan(study(models=[{"model": "GCNConv", "options": {"width": 8}}, "operators"]))
    assert [fit.key for fit in fits if fit.recipe.options.width == 8] == ["GCNConv"] and len(fits) > 50


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"models": ["GCNconf"]}, "Did you mean 'GCNConv'"),
        ({"models": ["ridge"], "only": ["rigde"]}, "Did you mean 'ridge'"),
        ({"models": ["ridge", "ridge"]}, "listed twice"),
        ({"models": [{"model": "ridge", "name": "final"}]}, "'final' is taken"),
        ({"models": [{"model": "ridge", "residuals_of": "ridge"}]}, "circle"),
        ({"models": [{"model": "GCNConv", "options": {"widht": 8}}]}, "GCNConv.*Did you mean 'width'"),
        ({"models": ["GCNConv"], "ablation": ["GCN"]}, "ablation.*'GCN'"),
        ({"models": [{"model": "GCNConv", "seeds": 100}], "windows": {"length": "week"}}, "1 to 5,000"),
        ({"models": []}, "0 fits"),
        ({"models": [{"model": "ridge", "name": "mlpol_bottom_up"}]}, "is taken"),
        ({"models": [{"model": "stid", "options": {"dropout": 0.2}}]}, "stid does not read 'dropout'"),
        ({"models": [{"model": "GCNConv", "options": {"heads": 4}}]}, "GCNConv does not read 'heads'"),
        ({"models": [{"model": "cells", "options": {"layers": 3}}]}, "does not read 'layers'"),
        ({"models": [{"model": "sarima", "options": {"lags": 4}}]}, "only bounds a `restricted`"),
        ({"models": [{"model": "pooled_ar", "options": {"own_seasons": True}}]}, "Set `harmonics`"),
        ({"models": ["GCNConv"], "network": {"unrolled": True}}, "no graph network.*'unrolled'"),
        ({"models": ["ridge"], "network": {"widht": 8}}, "Did you mean 'width'"),
        ({"models": [{"model": "default", "seeds": 3}]}, "takes no `seeds`"),
        ({"models": [{"model": "cells", "name": "all"}]}, "takes no `name`"),
        ({"models": [{"model": "ridge", "graph": "dtw"}]}, "reads no graph"),
        ({"models": [{"model": "GCNConv", "graph": "dtw", "level": "total"}]}, "has no graph"),
        ({"models": [{"model": "ridge", "seeds": 2}]}, "same for every seed"),
        ({"models": [{"model": "lightgbm", "adapt": True}]}, "does not learn between fits"),
        ({"models": ["gam", {"model": "ridge", "kinds": "demnd"}]}, "Did you mean 'demand'"),
        ({"models": ["ridge", "station_network"]}, "kind wind or solar"),
        ({"only": ["ridge", "station_network"]}, "kind wind or solar"),
        ({"models": ["ridge"], "ablation": ["ridge"]}, "ridge uses no graph"),
        ({"models": ["gam_national"], "combination": {"onto": "gam_nationl"}}, "onto.*'gam_national'"),
        ({"data": {"source": "france", "ignore": ["Bretagne"]}}, "data.ignore does not apply"),
        ({"derived": {"twice": "load + load"}}, "each target once"),
        ({"derived": {"same": "- -load"}}, "each target once"),
        ({"derived": {"nothing": ""}}, "each target once"),
    ],
)
def test_a_plan_that_cannot_be_made_says_why(settings, message):
    with pytest.raises(StudyError, match=message):
        keys(**settings)
