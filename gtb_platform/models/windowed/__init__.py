"""The audit paper's models, which read a short window of the series alone."""
