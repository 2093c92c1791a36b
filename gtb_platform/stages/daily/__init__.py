"""Daily operation: one origin at a time, through the same models and combination as a backtest."""
