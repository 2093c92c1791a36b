"""What a page is made of, and its rendering as one HTML file that needs no network."""

import base64
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import distribution
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from gtb_platform.panel import Array

if TYPE_CHECKING:
    import jinja2

ASSETS = Path(__file__).parent / "assets"
_WEATHER = {
    "observed": "observed (the real weather ahead: an optimistic bound)",
    "forecast": "forecast (as issued before each origin)",
    "none": "none ahead of the origin",
}


@dataclass(frozen=True)
class Text:
    text: str
    tone: Literal["plain", "note", "verdict", "warning"] = "note"


@dataclass(frozen=True)
class Cards:
    cards: Sequence[tuple[str, str, str]]
    """A label, a figure and a line under it."""


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    columns: Mapping[str, str]
    """Each column's heading. One that is absent or empty is skipped."""
    title: str = ""
    marked: str | None = None
    """The row that starts with this stands out."""
    wide: bool = True

    @property
    def shown(self) -> pl.DataFrame:
        frame = self.frame.fill_nan(None)
        present = [name for name in self.columns if name in frame.columns]
        return frame.select(name for name in present if frame[name].null_count() < len(frame))


@dataclass(frozen=True)
class Chart:
    title: str
    traces: Sequence[Mapping[str, Any]]
    """In the JSON form of plotly.js, where NumPy arrays may stand for lists."""
    layout: Mapping[str, Any] = field(default_factory=dict)
    height: int = 280
    wide: bool = False
    on_outline: bool = False

    @cached_property
    def packed(self) -> str:
        return _pack_json({"data": self.traces, "layout": self.layout, "onOutline": self.on_outline})


@dataclass(frozen=True)
class Choice:
    """One of several sets of blocks at a time, picked from a list."""

    label: str
    options: Mapping[str, Sequence[Block]]
    wide: bool = True


Block = Text | Cards | Table | Chart | Choice


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    target: str | None = None
    """Shown while this target is picked; always, if None."""


@dataclass(frozen=True)
class Page:
    title: str
    description: str
    facts: Sequence[tuple[str, str]]
    """The setting that every figure depends on, as labels and values."""
    sections: Sequence[Section]
    synthetic: bool = False
    outline: Array | None = None
    """[point, 2] longitude and latitude, NaN between rings. It is stored once for all the maps."""

    def html(self) -> str:
        sections = [section for section in self.sections if section.blocks]
        return _template().render(
            page=self,
            sections=sections,
            targets=list(dict.fromkeys(filter(None, (section.target for section in sections)))),
            outline=_pack_json(None if self.outline is None else self.outline.T),
            plotly=_plotly(),
        )


def weather_fact(modes: Iterable[str]) -> tuple[str, str]:
    return "Weather", " and ".join(_WEATHER[mode] for mode in modes)


def number(value: Any) -> str:
    """A value as a table or a sentence shows it: about four digits, and never an exponent for a large one."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float | np.floating):
        return "" if value is None else str(value)
    size = abs(float(value))
    if size < 1:
        return f"{value:#.3g}" if size >= 0.001 else f"{value:.2g}"
    return f"{value:,.{0 if size >= 100 else 1 if size >= 10 else 2}f}" if np.isfinite(value) else ""


def _pack(content: bytes) -> str:
    return base64.b64encode(zlib.compress(content, 4)).decode()


def _pack_json(content: Any) -> str:
    return _pack(json.dumps(content, default=_listed, separators=(",", ":"), allow_nan=False).encode())


def _listed(values: Any) -> Any:
    values = np.asarray(values)
    if values.dtype.kind == "M":
        return np.datetime_as_string(values, "m").tolist()
    if values.dtype.kind != "f":
        return values.tolist()
    if values.ndim != 1:
        return [*values] if values.ndim else float(values)
    return (
        pl.Series(np.where(np.isfinite(values), values, np.nan), dtype=pl.Float64)
        .round_sig_figs(6)
        .fill_nan(None)
        .to_list()
    )


@cache
def _plotly() -> str:
    """The library's JavaScript, read without importing its Python, which is slow and not needed."""
    return _pack(
        Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js"))).read_bytes()
    )


@cache
def _template() -> jinja2.Template:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"number": number, "kind": lambda block: type(block).__name__}
    return environment.get_template("page.html")
