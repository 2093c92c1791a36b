"""Models that other libraries fit: ARIMA-X and Chronos."""
