"""CPU time to reach GraphToolbox's final accuracy on the real French load, both sides in one run.

    python benchmarks/accuracy_race.py FOLDER_WITH_RTE_AND_SYNOP_FILES

Both train a two-layer GCNConv of width 64 on 2015-2017, validate on 2018 and forecast 2019, on the same DTW graph
and one thread, with the target day's temperature. GraphToolbox trains until it stops early. We train afresh for
ever more epochs until the total's RMSE is at or under its own. Reading files and imports are timed on neither side.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import peer

from gtb_platform.clock import HOUR
from gtb_platform.features.calendar import calendar
from gtb_platform.features.design import Reader
from gtb_platform.features.lags import fill
from gtb_platform.models.protocol import walk
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.graphs import graph
from gtb_platform.stages.recipes import build
from gtb_platform.study.loading import load_study
from gtb_platform.view import View

EPOCHS = (2, 3, 4, 6, 8, 12, 16, 24, 40)
TARGET = 20


def peer_inputs(view: View, origins: np.ndarray) -> np.ndarray:
    """[day, node, feature] as the paper describes: 48 lags, raw and bent temperature, and the calendar."""
    cuts = view.cuts(origins)
    raw, smooth = (cuts.at_nodes(cuts.stations("temperature", cuts.block, h * HOUR)) for h in (0, 8))
    slots = [fill(view.history(96, origins), 48)[:, 48:], raw, np.maximum(15 - smooth, 0)]
    flags = [block.values[:, 0] for block in calendar(cuts) if Reader.NETWORK in block.readers][:4]
    parts = [part.transpose(0, 2, 1) for part in slots] + [part.repeat(len(view.nodes), 1) for part in flags]
    return np.nan_to_num(np.concatenate(parts, axis=2))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        experiment = Experiment.open(load_study("paper_load"), Path(folder), [Path(sys.argv[1])], ["GCNConv"])
        data, recipe = experiment.data, experiment.fits[0].recipe
        tested = experiment.origins(experiment.windows[0])
        links = graph(experiment, experiment.study.graph, "load", int(tested[0]))
        end = View(data.dataset("load"), tested[-1] + 1)
        actual = end.outcomes(tested)

        def rmse(forecasts: np.ndarray) -> float:
            return float(np.sqrt(np.nanmean((forecasts - actual).sum(axis=2) ** 2)))

        labels = fill(end.outcomes(end.finished).reshape(1, -1, links.nodes), 48).reshape(-1, 48, links.nodes)
        adjacency = np.zeros((links.nodes, links.nodes))
        adjacency[tuple(links.edges)] = links.weights
        arrays = Path(folder) / "arrays.npz"
        np.savez(arrays, x=peer_inputs(end, end.finished), y=labels.transpose(0, 2, 1), adjacency=adjacency)
        theirs = peer.run(Path(__file__).with_name("accuracy_race_peer.py"), str(arrays))
        goal, spent = rmse(np.array(theirs["forecasts"])), theirs["prepare"] + theirs["train"]
        print(f"GraphToolbox: {goal:.0f} MW after {spent:.1f} s, {theirs['prepare']:.1f} of them to prepare")

        build(recipe, lambda _: links).fit(data.view("load", "nodes", int(tested[0]) - 1000))  # the imports
        for epochs in EPOCHS:
            # A new data set has none of the last one's features cached.
            dataset = replace(data.dataset("load"))
            model = build(
                replace(recipe, options=recipe.options.model_copy(update={"epochs": epochs})), lambda _: links
            )
            started = time.process_time()
            model.fit(View(dataset, tested[0], holdout=data.holdout))
            error = rmse(walk(model, (View(dataset, origin) for origin in tested), adapt=False))
            seconds = time.process_time() - started
            print(f"{epochs:3} epochs: {error:.0f} MW after {seconds:.1f} s, features and forecasts included")
            if error <= goal:
                print(f"{spent / seconds:.1f}x as fast; the target is {TARGET}x")
                sys.exit(spent / seconds < TARGET)
        sys.exit("GraphToolbox's accuracy was not reached.")


if __name__ == "__main__":
    main()
