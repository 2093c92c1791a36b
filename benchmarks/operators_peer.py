"""GraphToolbox's side of operators.py: its model and its trainer, at its own operator settings."""

import json
from pathlib import Path
from typing import Any

import operators_setting as setting
import torch
import torch_geometric.nn.conv
from graphtoolbox.models import myGNN
from graphtoolbox.training import Trainer
from peer_datasets import datasets


def network(name: str, inputs: int) -> tuple[Any, type]:
    cls = getattr(torch_geometric.nn.conv, name)
    return myGNN(inputs, setting.LAYERS, setting.WIDTH, setting.OUTPUTS, cls, heads=setting.HEADS), cls


def training(name: str, splits: list[Any]) -> dict[str, Any]:
    try:
        model, cls = network(name, setting.INPUTS)
        trainer = Trainer(model, *splits, setting.BATCH, {"lr": 1e-3, "num_epochs": setting.EPOCHS}, False)
        seconds = setting.step_seconds(
            model, lambda: trainer.train(force_training=True, saving_directory=name)
        )
    except Exception as error:  # It does not run every class; the report lists those.
        return {"error": f"{type(error).__name__}: {error}"}
    return setting.measurement(model, cls, seconds)


def inference(name: str, degree: int) -> dict[str, Any]:
    model, cls = network(name, setting.LARGE_INPUTS)
    index, weight = setting.edge_list(setting.LARGE_NODES, degree)
    x = torch.tensor(setting.samples(1, setting.LARGE_NODES, setting.LARGE_INPUTS)[0])
    model.eval()
    return setting.measurement(model, cls, setting.call_seconds(lambda: model(x, index, edge_weight=weight)))


def main() -> None:
    request = json.loads(Path("request.json").read_text())
    x, y = (
        setting.samples(setting.DAYS + 2, setting.NODES, size) for size in (setting.INPUTS, setting.OUTPUTS)
    )
    splits = datasets(x, y, setting.adjacency(setting.NODES, setting.NODES - 1), validation=1, test=1)
    reply = {
        "training": {name: training(name, splits) for name in request["training"]},
        "inference": [inference(name, degree) for name, degree in request["inference"]],
    }
    Path("reply.json").write_text(json.dumps(reply))


if __name__ == "__main__":
    main()
