"""The models of a study that names none: a few unlike ones, since seeds of one model add little."""

from gtb_platform.study.models import ModelSettings

_DEMAND = ("demand", "meter", "net")
_GENERATION = ("wind", "solar")

DEFAULT_MODELS = (
    ModelSettings(model="persistence"),
    ModelSettings(model="adaptive"),
    ModelSettings(model="GraphConv", kinds=_DEMAND),
    ModelSettings(model="GraphConv", name="graph_hybrid", residuals_of="adaptive", kinds=_DEMAND),
    ModelSettings(model="lightgbm", name="tree_hybrid", residuals_of="adaptive"),
    ModelSettings(model="station_network"),
)
