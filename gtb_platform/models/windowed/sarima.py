"""SARIMA for each node, around optional Fourier terms: fitted once, then rolled forward without refitting."""

import os
from functools import lru_cache

import loky
import numpy as np

from gtb_platform.clock import DAY
from gtb_platform.errors import ModelError
from gtb_platform.features.lags import fill
from gtb_platform.models.protocol import training_origins
from gtb_platform.models.windowed.arma import Process, Search
from gtb_platform.models.windowed.catalogue import SarimaOptions
from gtb_platform.models.windowed.window import (
    Windowed,
    fourier,
    frequencies,
    local_steps,
    own_seasons,
    with_constant,
)
from gtb_platform.panel import Array
from gtb_platform.view import Baseline, View

MAX_WEIGHTS = 200_000_000
_MOST_STEPS = {"searched": 2_000, "fixed": 10_000}
"""The latest steps that the coefficients are estimated on. Fourier terms use all."""
_NODES_PER_JOB = 100


class Sarima(Windowed[SarimaOptions]):
    """The Fourier terms are fitted first, by least squares, which is efficient for sinusoids (Grenander)."""

    def _fit(self, view: View) -> None:
        origins, clock, search = training_origins(view), view.clock, self._search(view)
        lost = search.season * (search.seasonal_order[1] if search.order else 1) + 2
        self.lags = max(self.options.memory or max(200, 8 * search.season), 2 * lost)
        if (size := self.lags * clock.width * len(view.nodes)) > MAX_WEIGHTS:
            raise ModelError(f"SARIMA would keep {size:,} weights, past {MAX_WEIGHTS:,}. Lower `memory`.")
        # Blocks overlap when origins are closer than the horizon. The first step has no origin of its own.
        series = view.outcomes(origins)[:, : clock.stride].reshape(-1, len(view.nodes)).astype(float)
        steps = local_steps(view, origins, np.arange(clock.stride)).ravel()
        self._note_level(series)
        self._rates = frequencies(view, self.options.harmonics)
        time, series = with_constant(fourier(steps, self._rates)), (series - self._mean) / self._spread
        self._seasons = own_seasons(view, self.options.harmonics, steps, series, 1e-6)
        rest = (series - time @ self._seasons)[-_MOST_STEPS["fixed" if search.order else "searched"] :]
        allowed = int(os.environ.get("GTB_WORKERS") or loky.cpu_count())
        jobs = self.options.jobs or min(-(-len(view.nodes) // _NODES_PER_JOB), allowed)
        self.processes = _fitted(search, np.ascontiguousarray(rest.T).tobytes(), len(view.nodes), jobs)
        self._seasons[-1] += [process.mean for process in self.processes]
        self._weights = np.stack(
            [p.weights(self.lags, view.gap + clock.width)[view.gap :] for p in self.processes],
            dtype=np.float32,
        )
        self._stationary = np.array([len(process.difference) == 1 for process in self.processes])
        self._season = search.season if clock.day_ahead else 1
        self.parameters = sum(process.parameters for process in self.processes) + self._seasons.size

    def backcast(self, view: View) -> Baseline:
        """One pass with the fitted coefficients, as in the paper. Each forecast reads only its origin's past;
        the few coefficients have seen the whole training span."""
        self.fit(view)
        first = int(view.finished[0])
        return Baseline(first, self.forecasts(view, np.arange(first, view.origin)))

    def _forecast(self, view: View, origins: Array) -> Array:
        offsets = np.r_[np.arange(-self.lags, 0) - view.gap, np.arange(view.clock.width)]
        time = with_constant(fourier(local_steps(view, origins, offsets), self._rates))
        usual = (time @ self._seasons * self._spread + self._mean).astype(np.float32)
        past = view.history(self.lags, origins) - usual[:, : self.lags]
        if np.isnan(past).any():
            # Before a stationary series starts, the best guess is its mean, not its first value.
            past[~np.logical_or.accumulate(np.isfinite(past), axis=1) & self._stationary] = 0
            past = np.nan_to_num(fill(past, self._season))
        return usual[:, self.lags :] + (self._weights @ np.ascontiguousarray(past.T)).T

    def _search(self, view: View) -> Search:
        options, clock = self.options, view.clock
        season = options.season or (clock.per_day if clock.day_ahead else 7 if clock.step == DAY else 1)
        if season == 1 and any(options.seasonal_order):
            raise ModelError(
                "seasonal_order needs a season, and this step has no usual one. Set `season`, in steps."
            )
        if options.order is None and clock.day_ahead and not options.restricted and not options.season:
            # A search with so long a season takes minutes for each node.
            return Search(season, (2, 0, 1), (1, 1, 1), None)
        return Search(
            season, options.order, options.seasonal_order, self.lags if options.restricted else None
        )


@lru_cache(maxsize=4)
def _fitted(search: Search, content: bytes, nodes: int, jobs: int) -> list[Process]:
    """Kept by the data's content, so that the hybrids of one SARIMA share its fit within a worker."""
    series = np.frombuffer(content).reshape(nodes, -1)
    if jobs == 1:
        return list(map(search.fit, series))
    with loky.ProcessPoolExecutor(jobs, timeout=5) as pool:
        return list(pool.map(search.fit, series, chunksize=4))
