"""Which day a run forecasts, when it is due, and which origin that is."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from gtb_platform.clock import DAY, Clock
from gtb_platform.errors import GtbError, StudyError
from gtb_platform.study.study import Study


def now() -> datetime:
    return datetime.now(UTC)


def due(study: Study, day: date) -> datetime:
    """When this day's run starts."""
    return datetime.combine(day - _notice(study), study.origin, ZoneInfo(study.data.timezone)).astimezone(UTC)


def start(study: Study, day: date) -> datetime:
    return datetime.combine(day, time(), ZoneInfo(study.data.timezone))


def upcoming(study: Study, moment: datetime) -> date:
    """The day that the run of this moment's local date forecasts: tomorrow, or today from midnight."""
    return moment.astimezone(ZoneInfo(study.data.timezone)).date() + _notice(study)


def last_due(study: Study, moment: datetime) -> date:
    day = upcoming(study, moment)
    return day if due(study, day) <= moment else day - timedelta(days=1)


def origin_of(clock: Clock, day: date) -> int:
    """The origin that forecasts this day. With weekly steps, that of the week that holds it."""
    span = clock.stride * clock.step
    if not clock.day_ahead and clock.step < DAY:
        raise StudyError(
            f"The daily job issues one forecast a day, and this study has an origin every "
            f"{span / np.timedelta64(1, 'm'):g} minutes. Set `day_ahead: true`."
        )
    return int(clock.origins(day - timedelta(days=int(span // DAY)), day)[-1])


def day_of(clock: Clock, origin: int) -> date:
    """The first day that an origin forecasts."""
    return clock.local(np.array([origin * clock.stride]))[0].astype("datetime64[D]").item()


def moment_of(clock: Clock, origin: int) -> datetime:
    return clock.issued(np.array([origin]))[0].astype("datetime64[s]").item().replace(tzinfo=UTC)


def _notice(study: Study) -> timedelta:
    return timedelta(days=study.origin != time())


def read_day(text: str) -> date:
    try:
        day = date.fromisoformat(text.strip())
    except ValueError:
        raise GtbError(f"'{text}' is not a day. Write it as 2019-03-31.") from None
    if not 1900 <= day.year <= 2200:
        raise GtbError(f"{day} is not between the years 1900 and 2200.")
    return day
