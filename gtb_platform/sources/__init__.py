"""Readers that turn files, or a seed, into a `Reading`. None of them cleans or fills values."""
