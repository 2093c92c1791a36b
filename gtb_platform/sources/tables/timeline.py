"""Puts the stamps of one or more tables on one regular UTC grid, whose step it infers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gtb_platform.errors import DataError
from gtb_platform.panel import Array
from gtb_platform.sources.tables.layouts import Block
from gtb_platform.sources.tables.stamps import DAY, Stamps
from gtb_platform.sources.tables.zones import NEVER, candidates, resolve, show, wall_times
from gtb_platform.study.data import TableSettings

SHORTEST_STEP, LONGEST_STEP = 300, 7 * DAY
LONGEST_GAP = 3 * 366 * DAY
"""A stamp that lies alone beyond a longer gap is taken for a typing error."""


@dataclass(frozen=True)
class Timeline:
    start: int
    step: int
    length: int
    rows: list[Array]
    """For each block, [entry]: the grid's row, -1 for an entry that is left out."""
    notes: list[str]


def lay_out(blocks: Sequence[Block], settings: TableSettings, calendar: str) -> Timeline:
    """From the first value to the last. Steps of a day or more are dates, kept as midnight UTC."""
    name = blocks[0].table.name
    step = _step(blocks)
    if not step:
        raise DataError(f"{name} has fewer than two different times, so it is not a series.")
    if not SHORTEST_STEP <= step <= LONGEST_STEP or (step < DAY and DAY % step):
        raise DataError(
            f"{name} has a step of {describe(step)}. It must be from 5 minutes to a week, and divide a day "
            "if it is shorter. Resample the table, or check data.date_order."
        )
    ending = settings.stamps == "end" if settings.stamps else step < DAY and _ending(blocks)
    notes = ["Stamps name the end of their interval, and were moved to its start."] * (ending and step < DAY)
    placed = []
    for block in blocks:
        seconds, codes = _starts(block, step, ending, settings, calendar)
        used = np.zeros(len(seconds) + 1, bool)
        used[codes[block.filled]] = True
        if step < DAY:
            notes += _clock_notes(block, seconds, used[:-1], settings)
        placed.append((seconds, codes, used[:-1] & (seconds != NEVER)))
    stamps = np.unique(np.concatenate([seconds[used] for seconds, _, used in placed]))
    if not len(stamps):
        raise DataError(f"{name} holds no values.")
    phase = _commonest(stamps % step)
    strays = stamps[(stamps - phase) % step > 0]
    problem = f"is off the step of {describe(step)} that most stamps have. Bring the table to one step."
    if not len(strays) and len(stamps) > 2 and np.diff(stamps).max() > max(LONGEST_GAP, 500 * step):
        cut = np.diff(stamps).argmax() + 1
        strays = min(stamps[:cut], stamps[cut:], key=len)
        strays = strays if len(strays) * step <= max(DAY, step) else strays[:0]
        problem = "lies years from all the others. Correct the date, or remove the row."
    for block, (seconds, codes, _) in zip(blocks, placed, strict=True):
        if len(strays) and (stray := np.append(seconds == strays[0], False)[codes]).any():
            entry = int(stray.argmax())
            raise block.error(entry, f"{show(block.stamps.wall[block.stamps.codes[entry]])} {problem}")
    start = int(stamps[0])
    rows = [
        np.append(np.where(used, (seconds - start) // step, -1), -1).astype(np.int32)[codes]
        for seconds, codes, used in placed
    ]
    return Timeline(start, step, int(stamps[-1] - start) // step + 1, rows, notes)


def _ending(blocks: Sequence[Block]) -> bool:
    """One file speaks for all, as a part of a day shows nothing, unless another has a midnight that starts."""
    ends = [block.table for block in blocks if block.ending]
    starts = [block.table for block in blocks if not block.ending and (block.stamps.clock == 0).any()]
    if ends and starts:
        raise DataError(
            f"The stamps of {ends[0].name} name the end of their interval, and those of {starts[0].name} seem "
            f"to name its start. Write them one way. {ends[0].advice('stamps if they are alike', '')}".strip()
        )
    return bool(ends)


def describe(step: int) -> str:
    count, unit = next(
        (step // size, unit)
        for size, unit in ((DAY, "day"), (3600, "hour"), (60, "minute"))
        if step % size == 0
    )
    return f"{count} {unit}{'s' * (count != 1)}"


def _commonest(values: Array) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def _step(blocks: Sequence[Block]) -> int:
    """The commonest gap between distinct stamps, 0 if there is none. Days of 23 or 25 hours are days."""
    gaps = np.diff(np.unique(np.concatenate([block.stamps.seconds for block in blocks])))
    gaps = np.where(gaps >= DAY - 3600, np.round(gaps / DAY).astype(int) * DAY, gaps)
    return _commonest(gaps) if len(gaps) else 0


def interval_starts(block: Block, settings: TableSettings, calendar: str) -> tuple[Array, Array]:
    """UTC seconds [instant] and each entry's index among them, for stamps that need not lie on a grid."""
    step = _step([block]) or (DAY if (block.stamps.clock < 0).all() else 0)
    return _starts(block, step, block.ending, settings, calendar)


def _starts(
    block: Block, step: int, ending: bool, settings: TableSettings, calendar: str
) -> tuple[Array, Array]:
    if step >= DAY:
        # Only the setting moves dates: a workbook's `week ending 7 January` looks like that day's midnight.
        last_day = DAY * np.isin(block.stamps.clock, (-1, DAY))
        shift = (step - last_day) * (settings.stamps == "end")
        return _dates(block.stamps, calendar) - shift, block.stamps.codes
    return _instants(block, step if ending else 0, settings)


def _dates(stamps: Stamps, calendar: str) -> Array:
    """The date as written, or the calendar's for a stamp such as 23:00Z, which is midnight elsewhere."""
    local = wall_times(stamps.seconds, calendar)
    written = np.isnan(stamps.offset) | (stamps.wall % DAY == 0).all()
    return (np.where(written, stamps.wall - (stamps.clock == DAY), local)) // DAY * DAY


def _instants(block: Block, shift: int, settings: TableSettings) -> tuple[Array, Array]:
    """UTC starts of intervals. At a clock change, an end may be written on the old clock or the new."""
    stamps, after = block.stamps, 0
    if shift:
        counts = np.bincount(stamps.codes[block.filled & (stamps.codes >= 0)], minlength=len(stamps.wall))

        def fit(option: Stamps) -> int:
            first, last = candidates(option, block.timezone)
            return int(counts[first != last].sum() - counts[first == NEVER].sum())

        moved = replace(stamps, wall=stamps.wall - shift)
        stamps, after = (stamps, shift) if fit(stamps) > fit(moved) else (moved, 0)
    seconds, codes = resolve(
        block.table, stamps, block.timezone, block.describe, block.rows, settings.repeated_hour
    )
    return np.where(seconds == NEVER, NEVER, seconds - after), codes


def _clock_notes(block: Block, seconds: Array, used: Array, settings: TableSettings) -> list[str]:
    """`seconds` and `used` have a second half, for the later of each pair, where a time came twice."""
    wall, zone = block.stamps.wall, block.timezone
    size = len(wall)
    lost = (used & (seconds == NEVER))[:size]
    once = (used[:size] & ~used[-size:]) & (seconds[:size] != seconds[-size:])
    cause = "skipped or showed twice" if settings.repeated_hour == "drop" else "skipped"
    fix = block.table.advice("stamp_timezone if the stamps ignore summer time", "")
    return [
        f"{what}, starting with {show(wall[which].min())}. {fix}".strip()
        for which, what in (
            (lost, f"Left out the values at times that clocks in {zone} {cause}"),
            (once, f"Took the earlier of two hours for times that clocks in {zone} showed twice"),
        )
        if which.any()
    ]
