"""Dagster's definitions, built from studies. No other layer imports Dagster."""
