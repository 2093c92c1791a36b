"""A study: data, targets, origin, windows, graph, models and their combination."""

import math
import re
from datetime import time, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from gtb_platform.errors import suggest
from gtb_platform.study.audit import AuditSettings
from gtb_platform.study.base import Settings
from gtb_platform.study.combination import CombinationSettings
from gtb_platform.study.daily import DailySettings
from gtb_platform.study.data import DataSettings
from gtb_platform.study.feeds import FeedSettings
from gtb_platform.study.fields import ClockTime, Day, Duration, Period
from gtb_platform.study.graph import GraphSettings
from gtb_platform.study.models import ModelSettings
from gtb_platform.study.report import ReportSettings
from gtb_platform.study.tuning import TuningSettings
from gtb_platform.view import Kind
from gtb_platform.windows import Length, Window, cover

WeatherMode = Literal["observed", "forecast", "none"]

_GRID_KINDS: dict[str, Kind] = {"load": "demand", "wind": "wind", "solar": "solar"}


def _plain_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_\-]{0,59}", name):
        raise ValueError("use up to 60 ASCII letters, digits, _ and -, as it names folders and assets.")
    return name


class WindowSettings(Settings):
    length: Length | None = None
    """How often models are fitted afresh. By default a quarter, month or week, by the test period's length."""
    validation: Duration = timedelta()
    """The end of each fit's data, kept back for early stopping."""
    warmup: Duration | None = None
    """Forecast before the test period, to start weights and intervals. By default 14 to 90 days."""


class Delays(Settings):
    """How long after its stamp a value is published."""

    series: Duration = timedelta()
    weather: Duration = timedelta()


class Derived(Settings):
    """A sum and difference of targets. A bare formula stands for the whole block."""

    formula: str
    direct: bool = False
    """Also fit the models on the derived series itself."""

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, given: Any) -> Any:
        return {"formula": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_a_sum(self) -> Self:
        names = re.split(r"\s*[+-]\s*", self.formula.strip().removeprefix("-").removeprefix("+"))
        if not all(names) or len(names) != len(self.terms):
            raise ValueError("write a sum and difference that names each target once, such as load - wind.")
        return self

    @property
    def terms(self) -> dict[str, int]:
        """Each component's sign."""
        parts = ["+", *re.split(r"\s*([+-])\s*", self.formula.strip())]
        return {name: int(sign + "1") for sign, name in zip(parts[::2], parts[1::2], strict=True) if name}


class Study(Settings):
    name: Annotated[str, AfterValidator(_plain_name)]
    description: str = ""
    data: DataSettings
    test: Period
    """Local dates, both included."""
    since: Day | None = None
    """Data before this local date is left out."""
    kinds: dict[str, Kind] = Field(default_factory=dict)
    """What each target is, which picks its checks and features. A table's targets are `meter` by default."""
    derived: dict[str, Derived] = Field(default_factory=dict)
    groups: dict[str, tuple[str, ...]] | Path = Field(default_factory=dict)
    """Sums between the nodes and the total: their members by name, or a table of node and group."""
    events: Path | None = None
    weather: WeatherMode | None = None
    """What models know of the target day's weather. By default all that `data` offers."""
    origin: ClockTime = time()
    """Local time of issue: midnight as the first day forecast begins, or a time on the day before."""
    horizon: int | None = Field(None, ge=1, le=2016)
    """Days, up to 7, in day-ahead work; otherwise steps."""
    day_ahead: bool | None = None
    """Forecast local days, not the next steps. By default for steps over 5 minutes and under a day."""
    stride: int | None = Field(None, ge=1)
    """Steps between origins when forecasting the next steps."""
    delays: Delays = Delays()
    windows: WindowSettings = WindowSettings()
    graph: GraphSettings = GraphSettings()
    models: tuple[ModelSettings, ...] = (ModelSettings(model="default"),)
    network: dict[str, Any] = Field(default_factory=dict)
    """Options of every graph network that reads them, under each entry's own."""
    adapt: bool = True
    """Let models learn from each day's outcome as they walk through a window."""
    seed: int = Field(0, ge=0, lt=2**31)
    ablation: bool | tuple[str, ...] = False
    """Fit all the graph networks, or the ones named, on the identity graph and a shuffled one too."""
    combination: CombinationSettings = CombinationSettings()
    report: ReportSettings = ReportSettings()
    audit: AuditSettings = AuditSettings()
    tuning: TuningSettings = TuningSettings()
    feeds: FeedSettings = FeedSettings()
    daily: DailySettings = DailySettings()

    @property
    def targets(self) -> tuple[str, ...]:
        """Those that are read, then the derived ones."""
        return (*self.data.variables, *self.derived)

    @property
    def synthetic(self) -> bool:
        return self.data.source == "synthetic"

    @property
    def weather_mode(self) -> WeatherMode:
        offered: WeatherMode = "forecast" if self.feeds.forecasts_weather else "observed"
        return self.weather or (offered if self.data.ahead else "none")

    def kind(self, target: str) -> Kind:
        if target in self.derived:
            return "net"
        usual = _GRID_KINDS.get(target, "meter") if self.data.source in ("france", "synthetic") else "meter"
        return self.kinds.get(target, usual)

    @property
    def window_length(self) -> Length:
        days = self._test_days
        return self.windows.length or ("quarter" if days > 120 else "month" if days > 21 else "week")

    @property
    def warmup(self) -> timedelta:
        if self.windows.warmup is not None:
            # Windows are made of whole days.
            return timedelta(days=math.ceil(self.windows.warmup / timedelta(days=1)))
        # Validation days serve as the warm-up, at no cost.
        days = {"week": 14, "month": 28}.get(self.window_length, min(max(self._test_days, 14), 90))
        return timedelta(days=0 if self.windows.validation else days)

    @property
    def schedule(self) -> tuple[Window, ...]:
        """The windows of the warm-up and of the test period."""
        first, last = self.test
        if self.window_length != "once":
            return cover(first - self.warmup, last, self.window_length)
        before = (Window(first - self.warmup, first - timedelta(days=1)),) if self.warmup.days else ()
        return (*before, Window(first, last))

    @property
    def _test_days(self) -> int:
        return (self.test[1] - self.test[0]).days + 1

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        read = self.data.variables
        named = [(f"derived.{name}", term, read) for name, d in self.derived.items() for term in d.terms]
        named += [("kinds", name, read) for name in self.kinds]
        named += [
            (f"models.{m.label}.targets", name, self.targets) for m in self.models for name in m.targets
        ]
        if self.data.source in ("france", "synthetic"):
            named += [("data.targets", name, tuple(_GRID_KINDS)) for name in read]
        for field, name, known in named:
            if name not in known:
                raise ValueError(f"{field}: there is no target '{name}'. {suggest(name, known)}")
        if clash := set(self.derived) & set(read):
            raise ValueError(f"derived: '{clash.pop()}' is already a target that is read.")
        if self.weather_mode != "none" and not self.data.ahead:
            raise ValueError(f"weather: '{self.weather}' needs variables in data.known_ahead.")
        return self
