"""GraphToolbox's side of accuracy_race.py. Runs in its environment."""

import json
import time
from pathlib import Path

import numpy as np
import torch
from graphtoolbox.models import myGNN
from graphtoolbox.training import Trainer
from peer_datasets import datasets
from torch_geometric.nn.conv import GCNConv

arrays = np.load(json.loads(Path("request.json").read_text()))
x, y = arrays["x"], arrays["y"]
torch.manual_seed(0)
started = time.process_time()
splits = datasets(x, y, arrays["adjacency"], validation=365, test=365)
prepared = time.process_time()
trainer = Trainer(myGNN(x.shape[2], 2, 64, 48, GCNConv), *splits, 16, {"lr": 1e-3, "num_epochs": 600}, False)
forecasts, *_ = trainer.train(force_training=True, patience=75, saving_directory="checkpoints")
reply = {"prepare": prepared - started, "train": time.process_time() - prepared}
reply["forecasts"] = np.asarray(forecasts).reshape(y.shape[1], -1, 48).transpose(1, 2, 0).tolist()
Path("reply.json").write_text(json.dumps(reply))
