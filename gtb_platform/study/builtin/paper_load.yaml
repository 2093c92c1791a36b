name: paper_load
description: >-
  GraphToolbox's load study: train on 2015-2017, validate on 2018, test on 2019, with one fit, a midnight
  origin and only the temperature known ahead.
data:
  source: france
  targets: [load]
  known_ahead: [temperature]
  timezone: Europe/Paris
  country: FR
since: 2015-01-01
test: 2019-01-01..2019-12-31
windows: {length: year, validation: 365d}
adapt: false
graph: {method: dtw, neighbours: 3}
models:
  - persistence
  - persistence_week
  - model: published
    name: rte_forecast
    note: "A different task: real weather forecasts and an earlier origin."
  - ridge
  - gam
  - gam_national
  - lightgbm
  - lightgbm_national
  - lstm
  - operators
  - GConvGRU
  - DCRNN
  - TGCN
  - A3TGCN
combination: {onto: lightgbm_national}
