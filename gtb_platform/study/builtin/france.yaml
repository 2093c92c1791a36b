name: france
description: >-
  French regional load, wind, solar and net load, a day ahead from midnight, with the default models.
  The target day's real weather is used, so its scores are an optimistic bound.
data:
  source: france
  targets: [load, wind, solar]
  known_ahead: [temperature, humidity, cloud_cover, wind_speed, wind_direction, wind_gust, pressure]
  timezone: Europe/Paris
  country: FR
derived:
  net_load: load - wind - solar
test: 2019-01-01..2019-12-31
windows: {length: half, warmup: 180d}
