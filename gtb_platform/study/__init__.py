"""Frozen, validated settings: one YAML file describes a whole experiment."""
