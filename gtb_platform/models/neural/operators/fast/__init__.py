"""Faster ways to compute the same convolutions, from the same parameters, on a graph that never changes."""
