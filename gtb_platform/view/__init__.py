"""The data as it was known at an origin: the only way in which models and features reach it."""

from gtb_platform.view.cuts import Cuts
from gtb_platform.view.dataset import Dataset, Event, Kind
from gtb_platform.view.origin import Baseline, View
from gtb_platform.view.weather import Runs, Weather

__all__ = ["Baseline", "Cuts", "Dataset", "Event", "Kind", "Runs", "View", "Weather"]
