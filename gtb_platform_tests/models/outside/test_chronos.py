import pickle
import sys
from contextlib import suppress

import numpy as np
import pytest
import torch

from gtb_platform.clock import HOUR
from gtb_platform.errors import ModelError
from gtb_platform.models.outside import chronos
from gtb_platform.models.outside.catalogue import ChronosOptions
from gtb_platform.models.protocol import Context
from gtb_platform.stages.contract import check_model
from gtb_platform.view import View
from gtb_platform_tests.datasets import FIRST_DAY, small_dataset

TINY = "amazon/chronos-bolt-tiny"


@pytest.fixture(scope="module")
def tiny():
    """From Hugging Face's cache, or else the one download that the tests make."""
    with suppress(ModelError):
        return chronos._pipeline(TINY)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("GTB_OFFLINE")
            return chronos._pipeline(TINY)
    except ModelError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    """Chronos-2's real architecture at a toy size: its weights are half a gigabyte."""
    library = pytest.importorskip("chronos.chronos2")
    settings = {
        "context_length": 256,
        "input_patch_size": 16,
        "input_patch_stride": 16,
        "output_patch_size": 16,
        "max_output_patches": 4,
        "use_reg_token": True,
        "quantiles": [level / 10 for level in range(1, 10)],
    }
    config = library.Chronos2CoreConfig(d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
    config.chronos_config, config.chronos_pipeline_class = settings, "Chronos2Pipeline"
    folder = tmp_path_factory.mktemp("chronos")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        library.Chronos2Model(config).save_pretrained(folder)
    return str(folder)


def faults(name, checkpoint):
    return [found for found in check_model(name, {"checkpoint": checkpoint}) if found.status == "failed"]


def test_bolt_keeps_the_contract(tiny):
    assert faults("chronos_bolt", TINY) == []


@pytest.mark.parametrize(("notice", "lead"), [(0, 0), (14, 0), (14, 2)])
def test_the_forecast_lines_up_with_its_day_across_a_gap(tiny, notice, lead):
    dataset = small_dataset(nodes=2, notice=notice * HOUR)
    origin, model = FIRST_DAY + 50, chronos.Chronos(ChronosOptions(checkpoint=TINY), Context("chronos_bolt"))
    model.fit(View(dataset, origin, lead))
    forecast = model.predict(View(dataset, origin, lead))
    actual = View(dataset, origin + 5, lead).outcomes(np.array([origin]))[0]
    shifted = [
        np.std(np.roll(forecast, shift, axis=0) - actual, axis=0).sum() for shift in range(len(actual))
    ]
    assert np.argmin(shifted) == 0
    np.testing.assert_allclose(forecast, actual, rtol=0.25)
    assert model.parameters > 1e6 and len(pickle.dumps(model)) < 2000


def test_bolt_is_refused_where_covariates_are_promised(tiny):
    assert "reads no covariates" in faults("chronos_2", TINY)[0].detail


def test_chronos_2_keeps_the_contract_and_reads_tomorrows_weather(untrained):
    findings = check_model("chronos_2", {"checkpoint": untrained})
    assert [found for found in findings if found.status != "passed"] == []


def test_a_folder_without_a_checkpoint_is_named(tmp_path):
    pytest.importorskip("chronos")
    assert f"'{tmp_path}' cannot be loaded" in faults("chronos_bolt", str(tmp_path))[0].detail


def test_nothing_is_downloaded_where_that_is_forbidden(monkeypatch):
    pipeline = pytest.importorskip("chronos").BaseChronosPipeline
    monkeypatch.setattr(pipeline, "from_pretrained", lambda *_, **__: pytest.fail("The hub would be called."))
    with pytest.raises(ModelError, match=r"not been downloaded.*GTB_OFFLINE"):
        chronos._pipeline("amazon/absent")


def test_the_covariates_mark_weekends_and_public_holidays():
    view = View(small_dataset(nodes=1, days=110), FIRST_DAY + 98)
    model = chronos.ChronosWithCovariates(ChronosOptions(checkpoint=TINY), Context("chronos_2"))
    (given,) = model._inputs(view, view.history(32)[0], [0])
    # Thursday to Sunday, then Easter Monday.
    assert given["past_covariates"]["day off"].tolist() == [0] * 16 + [1] * 16
    assert given["future_covariates"]["day off"].tolist() == [1] * 8


def test_without_the_extra_the_message_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "chronos", None)
    assert "pip install chronos-forecasting" in faults("chronos_bolt", str(tmp_path))[0].detail
