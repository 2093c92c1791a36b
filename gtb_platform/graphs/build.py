"""From settings and evidence to a graph. A new method is a function, a row here and a name in the study."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from gtb_platform.errors import ModelError
from gtb_platform.graphs.covariance import correlation, precision
from gtb_platform.graphs.distances import dtw, spatial, splines
from gtb_platform.graphs.evidence import Evidence, varies
from gtb_platform.graphs.gl3sr import gl3sr
from gtb_platform.graphs.graph import Graph
from gtb_platform.graphs.links import Links, joined
from gtb_platform.graphs.supplied import from_function, from_table
from gtb_platform.study.graph import GraphSettings

MAX_LINKS = 2_250_000
"""Most links weighed for one graph: the complete graph of 1,500 nodes."""


@dataclass(frozen=True)
class Method:
    links: Callable[[Evidence, int | None], Links]
    """Symmetric weights up to 1. Given a number of neighbours, it may leave out a node's weaker links."""
    max_nodes: int


METHODS: Mapping[str, Method] = {
    "spatial": Method(spatial, 100_000),
    "correlation": Method(correlation, 10_000),
    "dtw": Method(dtw, 1_500),
    "precision": Method(precision, 1_500),
    "splines": Method(splines, 1_500),
    "gl3sr": Method(gl3sr, 100),
}


def resolve_method(method: str, evidence: Evidence) -> str:
    """The method that `default` stands for with this evidence; any other name as it is."""
    if method != "default":
        return method
    placed = evidence.coordinates is not None and np.isfinite(evidence.coordinates).all()
    return "spatial" if placed else "correlation"


def build_graph(settings: GraphSettings, evidence: Evidence) -> Graph:
    """Only `identity`, or data with a single node, gives a graph without edges."""
    method, nodes = resolve_method(settings.method, evidence), len(evidence.names)
    if method == "auto":
        raise ModelError("The graph 'auto' is chosen by validation error: build each of its candidates.")
    if method == "identity" or nodes == 1:
        return Graph.identity(nodes)
    if method == "shuffled":
        original = build_graph(settings.model_copy(update={"method": settings.of}), evidence)
        return original.shuffled(settings.seed)
    if method in METHODS:
        links = _thinned(_measured(method, evidence, settings.neighbours), settings, method)
        return Graph.from_edges(nodes, *joined([links, links.reversed()]))
    if method in ("supplied", "published"):
        links = from_table(evidence, settings.directed)
    else:
        links = from_function(method, evidence, settings.directed)
    symmetric = Graph.from_edges(nodes, *links) == Graph.from_edges(nodes, *links.reversed())
    links = _thinned(links, settings, method)
    return Graph.from_edges(nodes, *(joined([links, links.reversed()]) if symmetric else links))


def _measured(method: str, evidence: Evidence, neighbours: int | None) -> Links:
    """Links among the nodes whose series vary. The others have nothing to tell, and stay isolated."""
    nodes, limit = len(evidence.names), METHODS[method].max_nodes
    if nodes > limit:
        able = " or ".join(f"'{name}'" for name, other in METHODS.items() if other.max_nodes >= nodes)
        raise ModelError(
            f"The {method} graph takes at most {limit:,} nodes, and the data has {nodes:,}. "
            f"Use {able or 'a supplied graph'}."
        )
    if nodes * min(neighbours or nodes, nodes) > MAX_LINKS:
        raise ModelError(
            f"The {method} graph of {nodes:,} nodes would weigh over {MAX_LINKS:,} links. "
            f"Set 'graph.neighbours' to {MAX_LINKS // nodes:,} or fewer."
        )
    live = np.flatnonzero(varies(evidence.series))
    if len(live) < 2:
        raise ModelError(
            f"The {method} graph needs two nodes whose training values vary, and the data has {len(live)}. "
            "Give more data, or set 'graph: identity'."
        )
    links = METHODS[method].links(evidence.select(live), neighbours)
    return Links(live[links.source], live[links.target], links.weight)


def _thinned(links: Links, settings: GraphSettings, method: str) -> Links:
    links = links.take((links.source != links.target) & (links.weight > 0))
    if not len(links.weight):
        raise ModelError(f"The {method} graph links no two nodes. Check its data, or set 'graph: identity'.")
    if settings.threshold is not None:
        if settings.threshold > links.weight.max():
            raise ModelError(
                f"No link of the {method} graph reaches the threshold {settings.threshold:g}: the strongest "
                f"is {links.weight.max():.3g}. Lower 'graph.threshold'."
            )
        links = links.take(links.weight >= settings.threshold)
    return links if settings.neighbours is None else links.strongest(settings.neighbours)
