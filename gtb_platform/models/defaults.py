"""The models of a study that names none: a few unlike ones, since seeds of one model add little."""

from gtb_platform.study.models import ModelSettings

_DEMAND = ("demand", "meter", "net")
_GENERATION = ("wind", "solar")
_METERS = ("meter",)

DEFAULT_MODELS = (
    ModelSettings(model="persistence", kinds=("demand", "net", *_GENERATION)),
    # An idle or erratic meter is often best left to a naive forecast, so there these enter the aggregate.
    ModelSettings(model="persistence", kinds=_METERS, aggregate=True),
    ModelSettings(model="profile", kinds=_METERS, aggregate=True),
    ModelSettings(model="adaptive"),
    ModelSettings(model="GraphConv", kinds=_DEMAND),
    ModelSettings(
        model="GraphConv", name="graph_hybrid", residuals_of="adaptive", kinds=_DEMAND, options={"epochs": 15}
    ),
    ModelSettings(model="lightgbm", name="tree_hybrid", residuals_of="adaptive"),
    ModelSettings(model="station_network"),
    ModelSettings(
        model="station_network", name="station_hybrid", residuals_of="adaptive", options={"epochs": 8}
    ),
)
