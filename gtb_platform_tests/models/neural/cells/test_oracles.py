"""Outputs and input gradients against PyTorch Geometric Temporal, a sample at a time, or dense algebra."""

import pytest
import torch
from torch_geometric.utils import to_undirected

from gtb_platform.models.neural.cells.adapters import ADAPTED
from gtb_platform.models.neural.cells.cell import Layout
from gtb_platform.models.neural.cells.filters import Shift, smoothing
from gtb_platform.models.neural.cells.gated import GATED
from gtb_platform.models.neural.cells.library import temporal_cells
from gtb_platform.models.neural.topology import Topology

CHANNELS, WIDTH, K = 2, 4, 3


@pytest.fixture(params=[(8, 1), (8, 3), (128, 3)], ids=["one-shot", "dense", "sparse"])
def layout(request):
    """A directed ring with chords, and one isolated node."""
    nodes, steps = request.param
    torch.manual_seed(0)
    source = torch.arange(nodes - 1)
    edges = torch.cat(
        [torch.stack([source, source.roll(1)]), torch.stack([source, source.roll(3)])[:, ::2]], 1
    )
    topology = Topology(nodes, edges, torch.rand(edges.shape[1]) + 0.1)
    assert (Shift(smoothing(topology)).dense is None) == (nodes == 128)
    return Layout(topology, steps, CHANNELS, WIDTH, {"K": K, "embedding_dimensions": 3})


def undirected(layout):
    graph = to_undirected(layout.topology.edge_index, layout.topology.edge_weight)
    return Layout(Topology(layout.topology.nodes, *graph), layout.steps, CHANNELS, WIDTH, layout.options)


def graph_of(layout):
    return layout.topology.edge_index, layout.topology.edge_weight


def randomised(module):
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return module.eval()


def assert_same(cell, oracle, layout):
    """`oracle` maps one sample [step, node, channel] to [node, features]."""
    sequence = torch.randn(layout.steps, layout.topology.nodes, 3, CHANNELS, requires_grad=True)
    expected = torch.stack([oracle(sample.contiguous()) for sample in sequence.unbind(2)], 1).flatten(0, 1)
    direction = torch.randn_like(expected)
    ours, theirs = ((y, torch.autograd.grad(y, sequence, direction)) for y in (cell(sequence), expected))
    torch.testing.assert_close(ours, theirs, atol=2e-5, rtol=1e-4)


def states(reference, sample, layout):
    state = None
    for x in sample:
        state = reference(x, *graph_of(layout), state)
        yield state


def load_gates(cell, gates):
    """From (input weight, bias, state weight) of the update gate, the reset gate and the candidate."""
    inputs, biases, recurrent = (torch.cat(parts) for parts in zip(*gates[:2], strict=True))
    rows = cell.input_gates.out_features
    values = {
        "input_gates.weight": inputs[:rows],
        "input_gates.bias": biases[:rows],
        "state_gates.weight": recurrent,
        **dict(
            zip(
                ["input_candidate.weight", "input_candidate.bias", "state_candidate.weight"],
                gates[2],
                strict=True,
            )
        ),
    }
    cell.load_state_dict({name: values.get(name, own) for name, own in cell.state_dict().items()})


def test_gconv_gru(layout):
    layout = undirected(layout)
    reference, cell = randomised(temporal_cells().GConvGRU(CHANNELS, WIDTH, K)), GATED["GConvGRU"](layout)
    gates = []
    for gate in "zrh":
        convs = [getattr(reference, f"conv_{side}_{gate}") for side in "xh"]
        on_input, on_state = (torch.cat([term.weight for term in conv.lins], 1) for conv in convs)
        gates.append((on_input, convs[0].bias + convs[1].bias, on_state))
    load_gates(cell, gates)
    assert_same(cell, lambda sample: [*states(reference, sample, layout)][-1], layout)


@pytest.mark.parametrize("name", ["TGCN", "A3TGCN"])
def test_tgcn_and_its_attention(layout, name):
    """The library's A3TGCN carries no state, so the oracle is attention over its TGCN's states."""
    reference, cell = randomised(temporal_cells().TGCN(CHANNELS, WIDTH)), GATED[name](layout)
    gates = []
    for gate in "zrh":
        conv, linear = getattr(reference, f"conv_{gate}"), getattr(reference, f"linear_{gate}")
        on_conv, on_state = linear.weight.chunk(2, 1)
        gates.append((on_conv @ conv.lin.weight, on_conv @ conv.bias + linear.bias, on_state))
    load_gates(cell, gates)
    attends = name == "A3TGCN" and layout.steps > 1
    shares = cell.attention.scores.softmax(0) if attends else torch.eye(layout.steps)[-1]
    assert_same(cell, lambda sample: torch.stack([*states(reference, sample, layout)], 2) @ shares, layout)


def test_dcrnn(layout):
    """The library's DCRNN leaves the weights out of its messages, so the oracle is the paper's algebra."""
    nodes = layout.topology.nodes
    weights = torch.zeros(nodes, nodes).index_put(
        tuple(layout.topology.edge_index), layout.topology.edge_weight
    )
    walks = [(matrix / matrix.sum(1, keepdim=True)).nan_to_num() for matrix in (weights.T, weights)]
    supports = [torch.eye(nodes)] + [walk.matrix_power(hops) for walk in walks for hops in range(1, K)]
    terms = len(supports)
    gates = [
        (torch.randn(WIDTH, terms * CHANNELS) / 2, torch.randn(WIDTH), torch.randn(WIDTH, terms * WIDTH) / 2)
        for _ in "zrh"
    ]

    def convolve(gate, x, state):
        on_input, bias, on_state = gates[gate]
        parts = zip(supports, on_input.chunk(terms, 1), on_state.chunk(terms, 1), strict=True)
        return bias + sum(support @ (x @ a.T + state @ b.T) for support, a, b in parts)

    def oracle(sample):
        state = torch.zeros(nodes, WIDTH)
        for x in sample:
            update, reset = convolve(0, x, state).sigmoid(), convolve(1, x, state).sigmoid()
            state = update * state + (1 - update) * convolve(2, x, reset * state).tanh()
        return state

    cell = GATED["DCRNN"](layout)
    load_gates(cell, gates)
    assert_same(cell, oracle, layout)


def adapted(name, layout, *arguments):
    """Our adapter, and the library's untouched cell with the same parameters."""
    cell, reference = randomised(ADAPTED[name](layout)), getattr(temporal_cells(), name)(*arguments).eval()
    reference.load_state_dict(
        {key.replace(".conv.", "."): value for key, value in cell.cell.state_dict().items()}
    )
    return cell, reference


@pytest.mark.parametrize("name", ["GConvLSTM", "GCLSTM"])
def test_chebyshev_lstms(layout, name):
    layout = undirected(layout)
    cell, reference = adapted(name, layout, CHANNELS, WIDTH, K)

    def oracle(sample):
        state = None, None
        for x in [*sample, sample[-1]] if name == "GCLSTM" else sample:
            state = reference(x, *graph_of(layout), *state)
        return state[0]

    assert_same(cell, oracle, layout)


def test_agcrn(layout):
    cell, reference = adapted("AGCRN", layout, layout.topology.nodes, CHANNELS, WIDTH, K, 3)

    def oracle(sample):
        state = None
        for x in sample:
            state = reference(x[None], cell.embeddings, state)
        return state[0]

    assert_same(cell, oracle, layout)


def test_dygrencoder(layout):
    cell, reference = adapted("DyGrEncoder", layout, WIDTH, 1, "add", WIDTH, 1)
    edges, weights = graph_of(layout)
    shares = weights / torch.bincount(edges[1], weights)[edges[1]]

    def oracle(sample):
        state = None, None
        for x in cell.encoder(sample):
            _, *state = reference(x, edges, shares, *state)
        return state[0]

    assert_same(cell, oracle, layout)


def test_mpnnlstm(layout):
    nodes = layout.topology.nodes
    cell, reference = adapted("MPNNLSTM", layout, CHANNELS, WIDTH, nodes, layout.steps, 0.0)
    edges, weights = graph_of(layout)
    window = (
        torch.cat([edges + step * nodes for step in range(layout.steps)], 1),
        weights.repeat(layout.steps),
    )
    assert_same(cell, lambda sample: reference(sample.flatten(0, 1), *window), layout)


@pytest.mark.parametrize("name", ["EvolveGCNH", "EvolveGCNO"])
def test_evolvegcn(layout, name):
    cell, reference = adapted(name, layout, *([layout.topology.nodes] * (name == "EvolveGCNH")), WIDTH)

    def oracle(sample):
        reference.reinitialize_weight()
        outputs = [reference(x, *graph_of(layout)).relu() for x in cell.encoder(sample)]
        return torch.stack(outputs, 2) @ cell.attention.scores.softmax(0)

    assert_same(cell, oracle, layout)
