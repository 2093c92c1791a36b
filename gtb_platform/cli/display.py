"""Tables and progress in a terminal, or as plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

if TYPE_CHECKING:
    import polars as pl


def console() -> Console:
    """Users' names are text, never markup."""
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200)


def say(text: str) -> None:
    console().print(text, soft_wrap=True)


def show(frame: pl.DataFrame, columns: Mapping[str, str], title: str = "") -> None:
    """`columns` maps each column to its heading. One that is absent or empty is skipped."""
    names = [name for name in columns if name in frame.columns and frame[name].null_count() < len(frame)]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in names:
        table.add_column(columns[name], justify="right" if frame.schema[name].is_numeric() else "left")
    for row in frame.select(names).iter_rows():
        table.add_row(*map(_cell, row))
    if title:
        say(title)
    console().print(table)


@contextmanager
def progress(total: int) -> Iterator[Callable[[str, int], None]]:
    """Gives a function of what is going on and how many more units are done. It writes to stderr."""
    errors = Console(stderr=True, markup=False, highlight=False)
    started, done = time.monotonic(), 0
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("", total=total)

        def advance(text: str, units: int) -> None:
            nonlocal done
            done += units
            bar.update(task, description=text, advance=units)
            if text and not errors.is_terminal:
                print(
                    f"[{time.monotonic() - started:4.0f} s, {done}/{total}] {text}",
                    file=sys.stderr,
                    flush=True,
                )

        yield advance


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return "" if value != value else f"{value:.0f}" if abs(value) >= 1000 else f"{value:#.4g}"
    return "" if value is None else str(value)
