"""Scores of stored forecasts, and whether their differences are more than chance."""
