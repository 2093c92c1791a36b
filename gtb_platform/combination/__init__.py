"""From the forecasts of many models to one: aggregated, coherent, with quantiles."""
