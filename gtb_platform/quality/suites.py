"""The Great Expectations suites that decide whether each check passes.

A suite gets one row of measures for each variable and node, not one for each value, so its cost does not
grow with the length of the history.
"""

import logging
import warnings
from collections.abc import Mapping

import polars as pl

LIMITS: Mapping[str, Mapping[str, tuple[float | None, float | None]]] = {
    "schema": {"values": (1, None)},
    "completeness": {"values": (1, None), "values_in_long_gaps": (None, 0)},
    "ranges": {"faulty_values": (None, 0)},
    "duplicates": {"conflicting_values": (None, 0)},
    "stuck_values": {"faulty_values": (None, 0)},
    "spikes": {"faulty_values": (None, 0)},
    "national_total": {"largest_gap_over_tolerance": (None, 1)},
    "differencing": {"weaker_sign": (0, None)},
}
"""Check -> measure -> its least and greatest allowed value."""


def validate(measures: Mapping[str, pl.DataFrame]) -> dict[str, bool]:
    """Whether each check's table of measures meets its suite. Nothing is sent, printed or written."""
    shown = warnings.showwarning
    import great_expectations as gx
    from great_expectations import expectations
    from great_expectations.data_context.types import base

    # Importing it sends all the warnings of the user's program to a log that nobody reads.
    if warnings.showwarning is not shown:
        logging.captureWarnings(False)
    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=base.ProgressBarsConfig(globally=False),
        analytics_enabled=False,
    )
    context = gx.get_context(project_config=config, mode="ephemeral")
    asset = context.data_sources.add_pandas("quality").add_dataframe_asset("measures")
    definition = asset.add_batch_definition_whole_dataframe("all")
    passed = {}
    for name, table in measures.items():
        # An expectation on values holds for a table with no rows, and skips nulls: rule out both.
        expected: list[expectations.Expectation] = [expectations.ExpectTableRowCountToBeBetween(min_value=1)]
        for column, (least, most) in LIMITS[name].items():
            expected += [
                expectations.ExpectColumnValuesToNotBeNull(column=column),
                expectations.ExpectColumnValuesToBeBetween(column=column, min_value=least, max_value=most),
            ]
        batch = definition.get_batch({"dataframe": table.to_pandas()})
        passed[name] = bool(batch.validate(gx.ExpectationSuite(name, expectations=expected)).success)
    return passed
