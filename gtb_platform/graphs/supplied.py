"""A user's own graph: an edge list, a labelled square matrix, or a function."""

from collections import Counter
from collections.abc import Sequence
from pkgutil import resolve_name

import numpy as np
import polars as pl

from gtb_platform.errors import ModelError, suggest
from gtb_platform.graphs.evidence import Evidence
from gtb_platform.graphs.links import Links, joined
from gtb_platform.panel import Array

ENDS = (("source", "target"), ("from", "to"))
TITLE_ROWS = 10
LAYOUTS = (
    "Give an edge list with the columns source, target and optionally weight, "
    "or a square matrix with node names in its first row and first column and a number in every row."
)


def from_table(evidence: Evidence, directed: bool | None) -> Links:
    if evidence.supplied is None:
        raise ModelError(f"A supplied graph needs a file in 'graph.path'. {LAYOUTS}")
    cells = _cells(evidence.supplied)
    for row in range(min(TITLE_ROWS, len(cells))):
        header = [cell.lower() for cell in cells.row(row)]
        for ends in ENDS:
            if set(ends) <= set(header):
                links = _edge_list(cells[row + 1 :], header, ends, evidence.names)
                return _scaled(links, evidence.names, _has_both_ways(links) if directed is None else directed)
    return _scaled(_matrix(cells, evidence.names), evidence.names, directed is not False)


def from_function(path: str, evidence: Evidence, directed: bool | None) -> Links:
    """Call `package.module:function` on the evidence, for a [source, target] matrix, dense or sparse."""
    from scipy.sparse import coo_array

    try:
        matrix = coo_array(resolve_name(path)(evidence), dtype=np.float64)
    except Exception as error:
        raise ModelError(f"The graph function '{path}' failed: {type(error).__name__}: {error}") from error
    nodes = len(evidence.names)
    if matrix.shape != (nodes, nodes):
        raise ModelError(f"'{path}' must return a {nodes} x {nodes} matrix, not one of shape {matrix.shape}.")
    matrix.sum_duplicates()
    return _scaled(Links(matrix.row, matrix.col, matrix.data), evidence.names, directed is not False)


def _cells(table: pl.DataFrame) -> pl.DataFrame:
    """Trimmed text, the header as a row like any other, without empty rows or unused columns."""
    body = table.cast(pl.String).fill_null("")
    cells = pl.concat([pl.DataFrame({name: [name] for name in body.columns}), body])
    cells = cells.select(pl.all().str.strip_chars())
    labels = set(cells.to_series(0)[1:].str.to_lowercase()) - {""}
    cells = cells.select(
        column for column in cells if (column[1:] != "").any() or column[0].lower() in labels
    )
    if cells.width < 2:
        raise ModelError(f"The supplied graph has no rows, or a single column. {LAYOUTS}")
    return cells.filter(pl.any_horizontal(pl.all() != ""))


def _edge_list(rows: pl.DataFrame, header: list[str], ends: tuple[str, str], names: Sequence[str]) -> Links:
    source, target = (_positions(rows.to_series(header.index(end)), names) for end in ends)
    if "weight" in header:
        return Links(source, target, _numbers(rows.to_series(header.index("weight"))))
    for name, column in zip(header, rows, strict=True):
        if name not in (*ends, "", "id") and column.str.contains(r"^[-+\d.,eE]+$").all():
            raise ModelError(
                f"The supplied graph has numbers under '{name}' but no 'weight'. Rename that column if it "
                "grows with the relation (a distance does not), or remove it for equal weights."
            )
    return Links(source, target, np.ones(len(rows)))


def _matrix(cells: pl.DataFrame, names: Sequence[str]) -> Links:
    """The last rows of the table, under their header: a row is a source and a column a target."""
    size = cells.width - 1
    header, rows = pl.Series(cells.row(max(len(cells) - size - 1, 0))[1:]), cells.tail(size)
    labels = rows.to_series(0)
    if (
        size < 2
        or len(cells) <= size
        or sorted(header.str.to_lowercase()) != sorted(labels.str.to_lowercase())
    ):
        raise ModelError(f"The supplied graph starts with {', '.join(cells.row(0)[:6])}. {LAYOUTS}")
    values = _numbers(pl.concat(rows.get_columns()[1:]).replace(["", "-"], "0")).reshape(size, size)
    column, row = np.nonzero(values)
    return Links(_positions(labels, names)[row], _positions(header, names)[column], values[column, row])


def _positions(labels: pl.Series, names: Sequence[str]) -> Array:
    """Where each label stands among the names. Letter case matters only where it tells two nodes apart."""
    folded = [name.strip().casefold() for name in names]
    uses = Counter(folded)
    loose = {name: position for position, name in enumerate(folded) if uses[name] == 1}
    exact = {name: position for position, name in enumerate(names)}
    found = {label: exact.get(label, loose.get(label.casefold())) for label in labels.unique().sort()}
    if unknown := [label for label, position in found.items() if position is None]:
        listed = ", ".join(f"'{label}'" for label in unknown[:10])
        raise ModelError(
            f"The supplied graph names nodes not in the data: {listed}. {suggest(unknown[0], names)}"
        )
    return np.array([found[label] for label in labels], np.int64)


def _numbers(cells: pl.Series) -> Array:
    commas = cells.filter(cells.str.contains(",", literal=True))
    if len(commas) and commas.str.contains(r"^[1-9]\d{0,2},\d{3}$").all():
        raise ModelError(f"The supplied graph's weight '{commas[0]}' is ambiguous. Write it without a comma.")
    numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        raise ModelError(
            f"The supplied graph's weight '{cells.filter(numbers.is_null())[0]}' is not a number."
        )
    return numbers.to_numpy()


def _has_both_ways(links: Links) -> bool:
    pairs = set(zip(links.source.tolist(), links.target.tolist(), strict=True))
    return any(source != target and (target, source) in pairs for source, target in pairs)


def _scaled(links: Links, names: Sequence[str], directed: bool) -> Links:
    """Checked links, each once, with weights divided by the largest if that is over 1."""
    links = links.take(links.source != links.target)
    distinct = pl.DataFrame(links._asdict()).unique(maintain_order=True)
    faults = {
        "has a weight that is negative or not finite": (pl.col("weight") < 0) | ~pl.col("weight").is_finite(),
        "is given twice with different weights": pl.struct("source", "target").is_duplicated(),
    }
    for fault, holds in faults.items():
        for source, target, weight in distinct.filter(holds).iter_rows():
            raise ModelError(
                f"The graph's edge from '{names[source]}' to '{names[target]}' {fault}: {weight}."
            )
    if not directed:
        both = pl.DataFrame(joined([links, links.reversed()])._asdict())
        distinct = both.group_by("source", "target").max()
    source, target, weight = (column.to_numpy() for column in distinct)
    return Links(source, target, weight / weight.max(initial=1))
