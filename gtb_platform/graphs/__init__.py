"""Graphs over the nodes of a panel, built from training data only."""

from gtb_platform.graphs.build import build_graph, resolve_method
from gtb_platform.graphs.evidence import Evidence
from gtb_platform.graphs.graph import Graph

__all__ = ["Evidence", "Graph", "build_graph", "resolve_method"]
