"""Models that use no graph."""
