"""The contract of every cell, one-shot and unrolled."""

import copy
import subprocess
import sys

import pytest
import torch

from gtb_platform.errors import ModelError
from gtb_platform.models.neural.cells.catalogue import CELLS
from gtb_platform.models.neural.cells.recurrent_model import RecurrentModel
from gtb_platform.models.neural.topology import Topology

LAGS, INPUTS, NODES = 4, 6, 5
EDGES = torch.tensor([[0, 1, 1, 2, 0, 2, 2], [1, 0, 2, 1, 2, 0, 3]])  # node 3 only receives, 4 is isolated
WEIGHTS = torch.tensor([0.9, 0.9, 0.5, 0.5, 0.2, 0.2, 0.7])


def model_of(cell, unrolled=False, edges=EDGES, weights=WEIGHTS, nodes=NODES, seed=0, **more):
    torch.manual_seed(seed)
    model = RecurrentModel(LAGS, INPUTS, 3, Topology(nodes, edges, weights), cell, 8, unrolled, **more)
    torch.nn.init.normal_(model.readout.weight)
    return model.eval()


def differ(first, second):
    return (first - second).abs().max() > 1e-4


def bumped(x, node, column):
    x = x.clone()
    x[:, node, column] += 3
    return x


@pytest.fixture
def x():
    return torch.randn(4, NODES, INPUTS, generator=torch.Generator().manual_seed(1))


@pytest.mark.parametrize("unrolled", [False, True])
@pytest.mark.parametrize("cell", CELLS)
class TestContract:
    def test_samples_and_calls_do_not_mix(self, cell, unrolled, x):
        model = model_of(cell, unrolled)
        torch.testing.assert_close(model(x), torch.cat([model(day[None]) for day in x]))

    def test_odd_graphs_give_finite_outputs_and_gradients(self, cell, unrolled, x):
        graphs = [(EDGES[:, :0], WEIGHTS[:0]), (EDGES, WEIGHTS * (WEIGHTS > 0.6))]
        for edges, weights in [*graphs, (EDGES, WEIGHTS * 0), (EDGES, WEIGHTS * 1e6)]:
            model = model_of(cell, unrolled, edges, weights).train()
            output = model(x)
            gradients = torch.autograd.grad(output.square().mean(), list(model.parameters()))
            assert all(values.isfinite().all() for values in (output, *gradients))

    def test_one_node_and_one_sample_train(self, cell, unrolled, x):
        model = model_of(cell, unrolled, EDGES[:, :0], WEIGHTS[:0], nodes=1).train()
        assert model(x[:1, :1]).shape == (1, 1, 3)

    def test_edge_order_is_irrelevant_and_weights_matter_as_listed(self, cell, unrolled, x):
        output = model_of(cell, unrolled)(x)
        torch.testing.assert_close(model_of(cell, unrolled, EDGES.flip(1), WEIGHTS.flip(0))(x), output)
        assert differ(model_of(cell, unrolled, weights=1 - WEIGHTS)(x), output) == CELLS[cell].edge_weights

    def test_neighbours_lags_and_static_features_move_a_node(self, cell, unrolled, x):
        model = model_of(cell, unrolled)
        reversed_lags = torch.cat([x[..., :LAGS].flip(2), x[..., LAGS:]], 2)
        for changed in (bumped(x, 2, slice(LAGS)), bumped(x, 3, 0), bumped(x, 3, -1), reversed_lags):
            assert differ(model(changed)[:, 3], model(x)[:, 3])
        hears_everyone = cell in ("AGCRN", "EvolveGCNH")
        assert differ(model(bumped(x, 4, slice(LAGS)))[:, :4], model(x)[:, :4]) == hears_everyone

    def test_it_learns_from_a_neighbour_and_reloads(self, cell, unrolled):
        torch.manual_seed(0)
        model = RecurrentModel(LAGS, INPUTS, 3, Topology(NODES, EDGES, WEIGHTS), cell, 8, unrolled)
        *batches, x = torch.randn(61, 256, NODES, INPUTS)

        def unexplained(x):
            return (model(x)[:, 3] - x[:, 2, LAGS - 1, None]).square().mean() / x[:, 2, LAGS - 1].var()

        assert not model(x).any()
        optimiser = torch.optim.Adam(model.parameters(), 0.02)
        for batch in batches:
            optimiser.zero_grad()
            unexplained(batch).backward()
            optimiser.step()
        output = model.eval()(x)
        assert unexplained(x) < 0.9  # at least 1 for a cell that ignores its neighbours
        rebuilt = model_of(cell, unrolled, seed=1)
        rebuilt.load_state_dict(model.state_dict())
        assert torch.equal(rebuilt(x), output)
        assert torch.equal(copy.deepcopy(model)(x), output)

    def test_the_state_dict_holds_no_graph(self, cell, unrolled, x):
        other = model_of(cell, unrolled, EDGES[:, :2], WEIGHTS[:2])
        before = other(x)
        other.load_state_dict(model_of(cell, unrolled).state_dict())
        assert torch.equal(other(x), before)


@pytest.mark.parametrize(
    ("cell", "options", "cause"),
    [
        ("gconvgru", {}, "Did you mean 'GConvGRU'"),
        ("DCRNN", {"k": 3}, "Did you mean 'K'"),
        ("DCRNN", {"K": 1}, "from 2 to 5"),
        ("DCRNN", {"K": "3"}, "whole number"),
        ("TGCN", {"K": 2}, "takes none"),
    ],
)
def test_wrong_settings_are_named(cell, options, cause):
    with pytest.raises(ModelError, match=cause):
        model_of(cell, options=options)


def test_sizes_past_the_limits_are_refused():
    with pytest.raises(ModelError, match="lags"):
        RecurrentModel(0, INPUTS, 3, Topology(NODES, EDGES, WEIGHTS), "TGCN")
    with pytest.raises(ModelError, match="at most 2,000 nodes"):
        model_of("AGCRN", nodes=2001)


@pytest.mark.parametrize("cell", CELLS)
def test_without_the_library_only_its_cells_are_refused(cell, x, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch_geometric_temporal.nn.recurrent", None)
    if CELLS[cell].external:
        with pytest.raises(ModelError, match="pip install --no-deps"):
            model_of(cell)
    else:
        assert model_of(cell)(x).isfinite().all()
    assert "torch_sparse" not in sys.modules


def test_the_catalogue_imports_no_torch():
    check = "import sys, gtb_platform.models.neural.cells.catalogue; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
