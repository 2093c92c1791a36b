"""Day-ahead forecasts of related series on a graph."""
