"""Why a fitted model forecasts what it does. All of it describes the model, and none of it is causal."""
