import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from gtb_platform.clock import HOUR, Clock
from gtb_platform.explain.changes import ShiftWeather, changed_views, total
from gtb_platform.explain.drivers import drivers
from gtb_platform.explain.effects import accumulate, local_effects
from gtb_platform.features.recipe import current
from gtb_platform.models.hybrid import Hybrid
from gtb_platform.models.options import NoOptions
from gtb_platform.models.protocol import Context, Model
from gtb_platform.models.registry import lookup
from gtb_platform.panel import Panel
from gtb_platform.view import Dataset, View, Weather

DAYS, SLOTS, FIRST, SIZES = 330, 4, 19_000, np.array([1.0, 2.0])
CUT = FIRST + 230
TESTED = np.arange(CUT + 1, FIRST + DAYS - 1)
SUNDAY_DROP = 30


def heating(temperature):
    return 4 * np.maximum(12 - temperature, 0)


def drying(humidity):
    return 1.5 * humidity


def world(warmer_from=None):
    """Load is a sum of known curves of two inputs that correlate at 0.8, less a drop on Sundays."""
    random = np.random.default_rng(0)
    steps = DAYS * SLOTS
    common, own = lfilter([0.2], [1, -0.98], random.normal(size=(2, steps)))
    temperature, humidity = 10 + 7 * common, 50 + 10 * (0.8 * common + 0.6 * own)
    sunday = (np.arange(steps) // SLOTS + FIRST + 3) % 7 == 6
    load = 200 + heating(temperature) + drying(humidity) - SUNDAY_DROP * sunday
    load = (load[:, None] + random.normal(0, 0.5, (steps, 2))) * SIZES
    if warmer_from:
        temperature[(warmer_from - FIRST) * SLOTS :] += 2

    def panel(nodes, **values):
        values = {name: value.reshape(steps, -1).astype(np.float32) for name, value in values.items()}
        return Panel(np.datetime64(FIRST * 86_400, "s"), 6 * HOUR, nodes, values)

    stations = panel(("station",), temperature=temperature, humidity=humidity)
    weather = Weather(
        stations, np.zeros((1, 1), int), np.ones((1, 1), np.float32), ("temperature", "humidity")
    )
    return Dataset(
        panel(("a", "b"), load=load),
        "load",
        "demand",
        Clock(6 * HOUR, "UTC", True, SLOTS, SLOTS),
        weather=weather,
    )


class Formula(Model):
    """The true curves where the inputs occur together, and nonsense elsewhere, which misleads partial dependence."""

    def predict(self, view):
        cuts = view.cuts(view.now)
        temperature, humidity = (cuts.stations(name, cuts.block)[0] for name in ("temperature", "humidity"))
        apart = np.abs((humidity - 50) / 10 - 0.8 * (temperature - 10) / 7)
        return (heating(temperature) + drying(humidity) + 1000 * np.maximum(apart - 2.4, 0)) * SIZES


class Stepped(Model):
    """Like a tree with one threshold, in the middle of the test period."""

    def predict(self, view):
        (block,) = (block for block in current(view).blocks if block.names == ("day of year",))
        return np.full((SLOTS, 2), block.values.item() > 0.78, float)


def built(name, **options):
    spec = lookup(name)
    return spec.load()(spec.options(**{**spec.defaults, **options}), Context(name))


def fitted(model, dataset):
    model.fit(View(dataset, CUT))
    return model


def distance(frames, feature, truth):
    """Of the inner part of a curve from the true one, up to a constant, as a share of the true one's spread."""
    value, effect = (
        frames["curves"].filter(pl.col("feature") == feature).select("value", "effect").to_numpy()[1:-1].T
    )
    true = SIZES.sum() * truth(value)
    return (effect - true).std() / true.std()


def importance(frames, table, name):
    return frames[table].filter(pl.first() == name)["importance"].item()


@pytest.fixture(scope="module")
def dataset():
    return world()


def test_the_curves_of_a_known_function_are_recovered_despite_correlated_inputs(dataset):
    weather = dataset.weather.panel.values
    assert np.corrcoef(weather["temperature"].ravel(), weather["humidity"].ravel())[0, 1] > 0.7
    frames = local_effects(Formula(NoOptions(), Context("formula")), dataset, TESTED, 60)
    assert distance(frames, "temperature", heating) < 0.05
    assert distance(frames, "humidity", drying) < 0.01
    tested = weather["humidity"][(TESTED[0] - FIRST) * SLOTS : -SLOTS]
    assert importance(frames, "groups", "weather") == pytest.approx(3 * drying(tested).std(), rel=0.01)
    assert importance(frames, "groups", "history") == importance(frames, "groups", "calendar") == 0
    assert frames["groups"]["share"].sum() == pytest.approx(100)
    assert frames["fidelity"].item() > 0.98


def test_a_fitted_model_shows_the_curves_of_the_process(dataset):
    frames = local_effects(fitted(built("gam"), dataset), dataset, TESTED, 60)
    assert distance(frames, "temperature", heating) < 0.25
    assert distance(frames, "humidity", drying) < 0.25
    calendar = frames["group_effects"].filter(pl.col("group") == "calendar")
    by_weekday = calendar.group_by(day=(pl.col("origin") + 3) % 7).agg(pl.mean("effect")).sort("effect")
    assert by_weekday["day"][0] == 6


def test_a_straight_column_is_settled_at_its_ends_and_a_stepped_one_is_not(dataset, monkeypatch):
    quick = local_effects(fitted(built("ridge"), dataset), dataset, TESTED, 60)["features"]
    stepped = local_effects(Stepped(NoOptions(), Context("stepped")), dataset, TESTED, 60)["features"]
    assert stepped.filter(feature="day of year")["origins"].item() == 6
    monkeypatch.setattr("gtb_platform.explain.effects._SAME_SLOPE", np.nan)
    thorough = local_effects(fitted(built("ridge"), dataset), dataset, TESTED, 60)["features"]
    assert quick.filter(feature="Sunday")["origins"].item() == 2
    assert thorough.filter(feature="Sunday")["origins"].item() == 6
    np.testing.assert_allclose(quick["importance"], thorough["importance"], rtol=0.02, atol=1e-3)


def test_persistence_rests_on_the_last_day_alone(dataset):
    frames = local_effects(built("persistence"), dataset, TESTED, 60)
    assert frames["features"].filter(pl.col("importance") > 1e-3)["feature"].to_list() == [
        "load, the last day"
    ]
    assert distance(frames, "load, the last day", lambda value: value / 3) < 1e-3


def test_features_that_the_time_does_not_reach_are_marked_and_not_guessed(dataset):
    features = local_effects(built("persistence"), dataset, TESTED, 1e-6)["features"]
    assert features["importance"].is_not_null().to_list() == [True] + [False] * (len(features) - 1)


def test_a_shift_of_the_weather_moves_every_feature_as_changed_data_would(dataset):
    origin = np.array([CUT + 5])
    shifted = current(next(changed_views(dataset, origin, ShiftWeather("temperature", 2, ahead=True))))
    warmer, same = current(View(world(warmer_from=CUT + 5), CUT + 5)), current(View(dataset, CUT + 5))
    assert any(np.abs(a.values - b.values).max() > 1 for a, b in zip(same.blocks, warmer.blocks, strict=True))
    for ours, theirs in zip(shifted.blocks, warmer.blocks, strict=True):
        np.testing.assert_allclose(ours.values, theirs.values, atol=0.06)


def test_an_empty_bin_takes_the_slope_between_its_neighbours():
    values, steps, changes = np.array([[0.2, 0.8, 2.5, np.nan], [0.1, -0.1, 0.2, 1], [0.1, -0.3, 1.2, 99]])
    curve = accumulate(np.arange(4.0), values, steps, changes)
    np.testing.assert_allclose(curve, [0, 2, 6, 12])


@pytest.mark.parametrize("name", ["gam", "hybrid", "arimax"])
def test_drivers_add_up_and_find_the_change_in_the_weather(dataset, name):
    model = fitted(Hybrid(built("gam"), built("ridge")) if name == "hybrid" else built(name), dataset)
    temperature = dataset.weather.panel.values["temperature"].reshape(DAYS, SLOTS)
    true = 3 * np.diff(heating(temperature), axis=0, prepend=0).mean(axis=1)
    origin = int(TESTED[np.abs(true[TESTED - FIRST]).argmax()])
    view = View(dataset, origin)
    forecast = model.predict(view)
    found = drivers(model, dataset, origin)
    change = forecast.sum(axis=1) - view.history(SLOTS)[0].sum(axis=1)
    np.testing.assert_allclose(sum(found.values()), change, atol=0.01)
    assert found["temperature"].mean() == pytest.approx(true[origin - FIRST], rel=0.4)
    np.testing.assert_array_equal(model.predict(view), forecast)
    np.testing.assert_allclose(total(model, view), forecast.sum(axis=1), rtol=1e-6)


def test_the_calendar_drives_a_sunday_down(dataset):
    sunday = int(TESTED[(TESTED + 3) % 7 == 6][1])
    found = drivers(fitted(built("gam"), dataset), dataset, sunday)
    assert found["calendar"].mean() < -0.25 * 3 * SUNDAY_DROP
