"""The clients of outside services, as a Dagster resource."""

import dagster as dg
from pydantic import Field

from gtb_platform.sources.services import KEY_VARIABLE, Services
from gtb_platform.stages.experiment import Experiment
from gtb_platform.stages.feeds import connect


class ServicesResource(dg.ConfigurableResource):
    """ODRE, Météo-France and Open-Meteo, at the addresses and with the patience of a study's `feeds`."""

    key_variable: str = Field(
        KEY_VARIABLE,
        description="The environment variable that holds Open-Meteo's key. The key itself enters no run's config.",
    )

    def connect(self, experiment: Experiment) -> Services:
        """What `stages.feeds.refresh` takes as `services`."""
        return connect(experiment.study, experiment.store, self.key_variable)
