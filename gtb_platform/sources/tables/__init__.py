"""Users' own tables, as they really save them: series, weather, groups, forecasts and events."""
