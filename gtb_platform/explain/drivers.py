"""Why one forecast differs from the last known short season: in day-ahead work, tomorrow from today."""

import numpy as np

from gtb_platform.explain.changes import BorrowCalendar, RepeatWeather, changed_views, total
from gtb_platform.features.recipe import current
from gtb_platform.models.protocol import Model, last_seasons
from gtb_platform.panel import Array
from gtb_platform.view import Dataset, View

CALENDAR, HISTORY, OTHER_WEATHER = "calendar", "recent history", "other weather"


def drivers(model: Model, dataset: Dataset, origin: int) -> dict[str, Array]:
    """[slot] by driver. They add up exactly to the forecast of the total less the last known season's total.

    A weather driver is what the forecast loses when those variables repeat the last known season. The calendar's
    is what it then loses with the calendars of the last seven origins, on average. The rest is the history's:
    the pull back to the usual level, and whatever of the weekly pattern the model takes from earlier weeks.
    """
    view, season = View(dataset, origin), dataset.clock.seasons[0]
    variables = tuple(view.cuts(view.now).variables)
    stages: dict[str, tuple[str, ...]] = (
        {"temperature": ("temperature",)} if "temperature" in variables else {}
    )
    stages |= {OTHER_WEATHER: variables} if set(variables) - {"temperature"} else {}
    found, before = {}, total(model, view)
    for name, repeated in stages.items():
        after = total(model, next(changed_views(dataset, view.now, RepeatWeather(repeated))))
        found[name], before = before - after, after
    still = next(changed_views(dataset, view.now, RepeatWeather(variables)))
    calendars = (BorrowCalendar(current(view.at(origin - back))) for back in range(7))
    usual = np.mean([total(model, still.edited(calendar)) for calendar in calendars], axis=0)
    last = last_seasons(view, max(2 * dataset.clock.seasons[1] // season, 1), season)[-season:]
    known = np.nansum(last, axis=1, dtype=float)[(np.arange(dataset.clock.width) + view.gap) % season]
    return found | {CALENDAR: before - usual, HISTORY: usual - known}
