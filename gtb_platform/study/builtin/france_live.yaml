name: france_live
description: >-
  French regional load, wind, solar and net load, issued at 10:00 for the next local day, with the real
  publication delays and forecast weather. Where no forecast was archived, observed weather stands in.
data:
  source: france
  targets: [load, wind, solar]
  known_ahead: [temperature, humidity, cloud_cover, wind_speed, wind_direction, wind_gust, pressure]
  timezone: Europe/Paris
  country: FR
derived:
  net_load: load - wind - solar
origin: "10:00"
delays: {series: 1h, weather: 30h}
feeds: {weather_forecasts: open_meteo}
test: 2019-01-01..2019-12-31
windows: {length: quarter, warmup: 90d}
