"""A loopback server that imitates ODRE, Météo-France and Open-Meteo over a seeded, made-up France.

    with FakeServices(now) as fake:
        study = Study.model_validate(fake.study())
        fake.now += timedelta(days=1)
        fake.fail("odre", 429, "broken")

Services are named `odre`, `synop`, `open_meteo` and `open_meteo_runs`.
"""

import gzip
import io
import json
import re
import threading
import zlib
from collections import defaultdict
from datetime import UTC, datetime, time, timedelta
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import polars as pl

from gtb_platform.sources.france import REGIONS, STATIONS
from gtb_platform_tests.made_up_france import PARIS, load, sky, stamps

DAY, HOUR = timedelta(days=1), timedelta(hours=1)
UNITS = {
    "temperature_2m": "°C",
    "relative_humidity_2m": "%",
    "wind_speed_10m": "m/s",
    "wind_direction_10m": "°",
    "wind_gusts_10m": "m/s",
    "pressure_msl": "hPa",
    "cloud_cover": "%",
}


class FakeServices:
    """Everything is published as of `now`, which a test moves. Data starts `days` before the first `now`.

    Real time is `offset` MW above consolidated load nationally, with a daily shape. Months are not imitated:
    whole UTC days are consolidated `consolidation` after they end, and then leave real time. Forecasts are
    `forecast_bias` °C too warm at midnight UTC, and right at noon.
    """

    def __init__(self, now, days=120, offset=0.0, consolidation=60 * DAY, forecast_bias=1.3):
        self.now = now
        self.start = _midnight(now - days * DAY)
        self.offset, self.consolidation, self.forecast_bias = offset, consolidation, forecast_bias
        self.series_delay, self.synop_delay = HOUR, DAY
        self.key = None
        """If set, Open-Meteo refuses requests without it."""
        self.null_runs = set()
        """Starts of the runs that hold only nulls."""
        self.lost_runs = set()
        """Starts of the runs that were never archived."""
        self.lacking = set()
        """Variables that the weather model does not have."""
        self.requests = []
        """(service, path, query) of each one."""
        self.most_at_once = 0
        """Of requests to Open-Meteo."""
        self._faults, self._down, self._stalls, self._edits = defaultdict(list), {}, {}, []
        self._under_way, self._closing = 0, threading.Event()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def feeds(self):
        """The `feeds` block that points a study here, with no waiting."""
        base = f"http://127.0.0.1:{self._server.server_port}"
        return {name: f"{base}/{name}" for name in ("odre", "synop", "open_meteo", "open_meteo_runs")} | {
            "weather_forecasts": "open_meteo",
            "history": "0d",
            "past_runs": "5d",
            "backoff_seconds": 0,
            "calls_per_minute": 10**6,
            "calls_per_hour": 10**6,
            "calls_per_day": 10**6,
        }

    def study(self, **settings):
        """A live French study as a dict, tested on the last week. `data` and `feeds` are merged."""
        today = self.now.astimezone(PARIS).date()
        data = {
            "source": "france",
            "targets": ["load"],
            "known_ahead": ["temperature"],
            "timezone": "Europe/Paris",
            "country": "FR",
        }
        history = {"history": f"{(self.now - self.start).days}d"}
        return {
            "name": "live",
            "data": data | settings.pop("data", {}),
            "feeds": self.feeds | history | settings.pop("feeds", {}),
            "since": str(self.start.date()),
            "test": f"{today - 7 * DAY}..{today - DAY}",
            "origin": "10:00",
            "delays": {"series": "65min", "weather": "26h"},
            "windows": {"length": "week", "warmup": "7d"},
            "models": ["persistence", "ridge"],
        } | settings

    def fail(self, service, *faults, wait=0):
        """The next requests each meet one fault: a status, `broken` (cut short, with 200) or `hang`.

        A 429 asks for a wait of `wait` seconds. As Open-Meteo has it, `Minutely`, `Hourly` and `Daily` are
        a 429 that only names the quota.
        """
        self._faults[service] += [(fault, wait) for fault in faults]

    def down(self, service, fault=500):
        """Every request meets this fault, until it is None."""
        self._down[service] = fault

    def stall(self, service, stalled=True):
        """It goes on answering 200, with nothing newer than it has now."""
        self._stalls[service] = self.now if stalled else None

    def revise(self, start, stop, factor, region=None):
        """Real-time load from `start` up to `stop` is multiplied from now on. 0 gives false zeros."""
        self._edits.append((start, stop, factor, region))

    def load(self, times, real_time=True):
        """[time, region] as published, before any revision."""
        return load(times, self.offset if real_time else 0)["consommation"]

    def answer(self, service, path, query, headers):
        """Status, body and headers."""
        self.requests.append((service, path, query))
        fault, wait = self._faults[service].pop(0) if self._faults[service] else (self._down.get(service), 0)
        if fault == "hang":
            self._closing.wait(600)
            fault = 504
        if fault == 429 and service == "odre":
            reset = f"{self.now.astimezone(UTC) + timedelta(seconds=wait):%Y-%m-%dT%H:%M:%SZ}"
            return 429, _json({"errorcode": 10005, "error": "Too many requests", "reset_time": reset}), {}
        if fault in ("Minutely", "Hourly", "Daily"):
            return 429, _json({"error": True, "reason": f"{fault} API request limit exceeded."}), {}
        if isinstance(fault, int):
            reason = {"error": True, "reason": f"Failed to serve {path} with {query}"}
            return fault, _json(reason), {"Retry-After": str(wait)} if fault == 429 else {}
        now = (self._stalls.get(service) or self.now).astimezone(UTC)
        serve = {"odre": self._odre, "synop": self._synop}.get(service, self._open_meteo)
        status, body, sent = serve(path, query, headers, now)
        return (200, body[: len(body) // 2] or b'[{"a', {}) if fault == "broken" else (status, body, sent)

    def _odre(self, path, query, headers, now):
        found = re.fullmatch(
            r"catalog/datasets/eco2mix-(regional|national)-(tr|cons-def)/exports/(parquet|json)", path
        )
        if not found:
            return 404, _json({"error_code": "NotFoundResource", "message": "No such data set."}), {}
        national, live = found[1] == "national", found[2] == "tr"
        seam = max(_midnight(now - self.consolidation), self.start)
        start, stop = (seam, _midnight(self.now) + 2 * DAY) if live else (self.start, seam)
        where = query.get("where", "")
        for sign, stamp in re.findall(r"date_heure (>=|<) date'([^']+)'", where):
            bound = datetime.fromisoformat(stamp)
            start, stop = (max(start, bound), stop) if sign == ">=" else (start, min(stop, bound))
        rows = self._eco2mix(start, stop, national, live, now)
        if "consommation is not null" in where:
            rows = rows.drop_nulls("consommation")
        fields = query.get("select", ",".join(rows.columns)).split(",")
        for unknown in set(fields) - set(rows.columns):
            return 400, _json({"error_code": "ODSQLError", "message": f"Unknown field: {unknown}."}), {}
        zoned = (
            pl.col("date_heure").dt.convert_time_zone(query.get("timezone", "UTC")).dt.cast_time_unit("ms")
        )
        body, rows = io.BytesIO(), rows.with_columns(zoned).select(fields)
        rows = rows.sample(fraction=1, shuffle=True, seed=0)
        (rows.write_parquet if found[3] == "parquet" else rows.write_json)(body)
        return 200, body.getvalue(), {}

    def _eco2mix(self, start, stop, national, live, now):
        """Every local day has 24 hours: spring's filler takes the next hour's stamps, and autumn lacks one."""
        ends = [
            moment.astimezone(PARIS).replace(tzinfo=None) for moment in (start - DAY, max(start, stop) + DAY)
        ]
        wall = pl.datetime_range(ends[0].replace(minute=0), ends[1], "15m" if live else "30m", eager=True)

        def utc(local):
            zoned = local.dt.replace_time_zone("Europe/Paris", ambiguous="latest", non_existent="null")
            return zoned.dt.convert_time_zone("UTC")

        clock = pl.select(
            wall=wall, date_heure=utc(wall).fill_null(utc(wall + HOUR)), filler=utc(wall).is_null()
        )
        clock = clock.filter(pl.col("date_heure").is_between(start, stop, "left"))
        times = clock["date_heure"].dt.replace_time_zone(None).to_numpy()
        values = load(times, self.offset if live else 0)
        values["consommation"][clock["filler"].to_numpy()] += 7
        for first, last, factor, region in self._edits if live else ():
            during = clock["date_heure"].is_between(first, last, "left").to_numpy()
            values["consommation"][during, slice(None) if region is None else region] *= factor
        if national:
            values = {name: grid.sum(axis=1, keepdims=True) for name, grid in values.items()}
        forecast = {"prevision_j1": 1.01 * values["consommation"]} if national else {}
        late = (clock["date_heure"] > now - self.series_delay).to_numpy()[:, None]
        values = {name: np.where(late, np.nan, grid) for name, grid in values.items()} | forecast
        places = (
            pl.DataFrame({"perimetre": ["France"]})
            if national
            else pl.DataFrame(
                {
                    "code_insee_region": [str(r.code) for r in REGIONS],
                    "libelle_region": [r.name for r in REGIONS],
                }
            )
        )
        rows = clock.select(
            "date_heure",
            date=pl.col("wall").dt.strftime("%Y-%m-%d"),
            heure=pl.col("wall").dt.strftime("%H:%M"),
            nature=pl.lit("Données temps réel" if live else "Données consolidées"),
        ).join(places, how="cross", maintain_order="left_right")
        numbers = (
            pl.Series(name, grid.round().ravel(), nan_to_null=True).cast(pl.Int64)
            for name, grid in values.items()
        )
        return rows.with_columns(numbers).cast({} if live else {"eolien": pl.String})

    def _synop(self, path, query, headers, now):
        year = int(re.fullmatch(r"synop_(\d{4})\.csv\.gz", path)[1])
        first, last = (datetime(number, 1, 1, tzinfo=UTC) for number in (year, year + 1))
        times = stamps(max(first, self.start), min(last, now - self.synop_delay), 3 * HOUR)
        if not len(times):
            return 404, b"<Error><Code>NoSuchKey</Code></Error>", {}
        if (tag := f'"{year}-{len(times)}"') == headers.get("If-None-Match"):
            return 304, b"", {}
        places = [*STATIONS, STATIONS[0]._replace(code=7761)]
        weather = sky(times, np.array([place[2:] for place in places]))
        columns = {
            "t": weather["temperature_2m"] + 273.15,
            "u": weather["relative_humidity_2m"],
            "ff": weather["wind_speed_10m"],
            "dd": weather["wind_direction_10m"],
            "rafper": weather["wind_gusts_10m"],
            "pmer": weather["pressure_msl"] * 100,
            "nbas": (weather["cloud_cover"] * 0.08).round(),
        }
        keys = {
            "geo_id_wmo": [f"{place.code:05}" for place in places] * len(times),
            "validity_time": np.datetime_as_string(times, "s", "UTC").repeat(len(places)),
        }
        text = pl.DataFrame(keys | {name: grid.round(2).ravel() for name, grid in columns.items()})
        text = pl.concat([text, text[:50]]).sample(fraction=1, shuffle=True, seed=0)
        return 200, gzip.compress(text.write_csv(separator=";").encode(), 1), {"ETag": tag}

    def _open_meteo(self, path, query, headers, now):
        if self.key and query.get("apikey") != self.key:
            return 400, _json({"error": True, "reason": "The API key is not valid."}), {}
        if "run" in query:
            first = run = datetime.fromisoformat(query["run"]).replace(tzinfo=UTC)
            if run in self.lost_runs or not self.start <= run <= now - 5 * HOUR:
                if "," in query["latitude"]:
                    return 200, b"Unexpected error while streaming data: modelRunUnavailable(model: ifs)", {}
                return 400, _json({"error": True, "reason": "The requested model run is not available."}), {}
        else:
            run = _midnight(now - 5 * HOUR)
            first = _midnight(now) - int(query.get("past_days", 0)) * DAY
        last = (run if "run" in query else _midnight(now)) + int(query.get("forecast_days", 7)) * DAY
        times = stamps(first, last, HOUR)
        places = np.array([query[name].split(",") for name in ("latitude", "longitude")], float).T
        weather = sky(times, places)
        hour = (times - times.astype("datetime64[D]")) / np.timedelta64(1, "h")
        error = np.random.default_rng(zlib.crc32(run.isoformat().encode())).normal(0, 0.2)
        weather["temperature_2m"] += error + self.forecast_bias * np.cos(np.pi * hour / 24)[:, None] ** 2
        units = dict(UNITS)
        for name in ("wind_speed_10m", "wind_gusts_10m") if query.get("wind_speed_unit") != "ms" else ():
            weather[name], units[name] = weather[name] * 3.6, "km/h"
        names, clock = query["hourly"].split(","), np.datetime_as_string(times, "m").tolist()
        values = {name: weather[name].T.round(2).tolist() for name in names}
        for name in names if run in self.null_runs else self.lacking:
            values[name], units[name] = [[None] * len(clock)] * len(places), "undefined"
        replies = [
            {
                "latitude": round(latitude, 1),
                "longitude": round(longitude, 1),
                "utc_offset_seconds": 0,
                "timezone": "GMT",
                "hourly_units": {"time": "iso8601"} | {name: units[name] for name in names},
                "hourly": {"time": clock} | {name: values[name][at] for name in names},
            }
            for at, (latitude, longitude) in enumerate(places.tolist())
        ]
        return 200, _json(replies if len(replies) > 1 else replies[0]), {}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        fake, url = self.server.fake, urlsplit(self.path)
        service, _, path = url.path[1:].partition("/")
        counted = service.startswith("open_meteo")
        fake._under_way += counted
        fake.most_at_once = max(fake.most_at_once, fake._under_way)
        status, body, headers = fake.answer(service, path, dict(parse_qsl(url.query)), self.headers)
        fake._under_way -= counted
        headers |= {"Content-Length": len(body), "Date": format_datetime(fake.now.astimezone(UTC), True)}
        try:
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)
        except ConnectionError:
            self.close_connection = True


def _json(content):
    return json.dumps(content).encode()


def _midnight(moment):
    return datetime.combine(moment.astimezone(UTC).date(), time(), UTC)
