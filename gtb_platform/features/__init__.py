"""Inputs for models, computed from views cut at each origin: lags, calendar, weather and past errors."""
