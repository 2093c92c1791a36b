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
        ({"models": [{"model": "ridge", "seeds": 100}], "windows": {"length": "week"}}, "1 to 5,000"),
        ({"models": []}, "0 fits"),
    ],
)
def test_a_plan_that_cannot_be_made_says_why(settings, message):
    with pytest.raises(StudyError, match=message):
        keys(**settings)
