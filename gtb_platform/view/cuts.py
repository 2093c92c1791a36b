"""Many origins at once, each cut at its own moment: what features are computed from."""

from functools import cached_property

import numpy as np

from gtb_platform.clock import ZERO
from gtb_platform.panel import Array
from gtb_platform.view.dataset import Dataset


class Cuts:
    """Every method answers [origin, offset, ...]. Offset 0 is the first slot of the block forecast."""

    def __init__(self, dataset: Dataset, origins: Array, lead: int) -> None:
        self._dataset = dataset
        self._shift = lead * dataset.clock.width
        self._times: dict[bytes, Array] = {}
        self.origins = origins
        self.clock = dataset.clock
        self.kind = dataset.kind
        self.country = dataset.country
        self.coordinates = dataset.series.coordinates
        self.gap = dataset.gap + self._shift
        """Unknown slots before the block: offset `-gap - 1` is the last known."""
        self.block = np.arange(self.clock.width)

    def slots(self, offsets: Array) -> Array:
        return self.clock.slots(self.origins, offsets + self._shift)

    def latest(self, season: int) -> Array:
        """For each slot of the block, the offset of the last known slot a whole number of seasons earlier."""
        return self.block - season * ((self.block + self.gap) // season + 1)

    def past(self, offsets: Array) -> Array:
        """The target at each node: NaN where missing, known to be faulty, or not yet published."""
        return self._dataset.read(self.slots(offsets), self._known)

    def times(self, offsets: Array) -> Array:
        """UTC stamps."""
        key = offsets.tobytes()
        if key not in self._times:
            self._times[key] = self.clock.moments(self.slots(offsets))
        return self._times[key]

    @property
    def variables(self) -> dict[str, bool]:
        """The weather variables, and whether each is known ahead."""
        weather = self._dataset.weather
        return {name: name in weather.ahead for name in weather.variables} if weather else {}

    def stations(self, variable: str, offsets: Array, half_life: np.timedelta64 = ZERO) -> Array:
        """A weather variable at each station."""
        assert self._dataset.weather
        gap = self.gap * self.clock.step
        return self._dataset.weather.at(
            variable, self.times(offsets), self._issued, self._until, gap, half_life
        )

    def at_nodes(self, stations: Array) -> Array:
        """Station values averaged around each node; one column when the nodes share their weather."""
        assert self._dataset.weather
        return self._dataset.weather.at_nodes(stations)

    @property
    def near(self) -> Array:
        """[node or 1, k] stations of each node, nearest first."""
        assert self._dataset.weather
        return self._dataset.weather.near

    def events(self, offsets: Array, use: str) -> dict[str, Array]:
        """For each declared name, where it is in force at each node, as far as it has been announced."""
        active: dict[str, Array] = {}
        for event in (event for event in self._dataset.events if event.use == use):
            times = self.times(offsets)
            during = (times >= event.start) & (times < event.end)
            if event.announced is not None:
                during &= (self._issued > event.announced)[:, None]
            shape = (*during.shape, len(self._dataset.series.nodes))
            active.setdefault(event.name, np.zeros(shape, bool))[..., event.nodes] |= during[..., None]
        return active

    @cached_property
    def _known(self) -> Array:
        return self._dataset.known_rows(self.origins)

    @cached_property
    def _issued(self) -> Array:
        return self.clock.issued(self.origins)

    @cached_property
    def _until(self) -> Array:
        return self.clock.edge(self.slots(np.array([self.clock.width])))[:, 0]
