"""The audit as one HTML page that needs no network."""

from collections.abc import Mapping
from typing import Any

import jinja2
import polars as pl
from plotly.offline import get_plotlyjs

from gtb_platform.audit.figures import figures


def page(study: str, diagnoses: Mapping[str, Mapping[str, Any]], tables: Mapping[str, pl.DataFrame]) -> str:
    """`diagnoses` by target, and the experiments' `tables` by title."""
    plots = {
        target: {
            title: figure.to_html(full_html=False, include_plotlyjs=False, config={"displaylogo": False})
            for title, figure in figures(found).items()
        }
        for target, found in diagnoses.items()
    }
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return templates.get_template("page.html").render(
        study=study, diagnoses=diagnoses, plots=plots, tables=tables, plotly=get_plotlyjs()
    )
