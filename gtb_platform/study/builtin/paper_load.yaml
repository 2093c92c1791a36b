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
  - arimax
  - operators
  - GConvGRU
  - DCRNN
  - TGCN
  - A3TGCN
combination: {onto: lightgbm_national}
report:
  published_in: GraphToolbox (Campagne et al.), Tables II and V and section V.A
  published_for: 2019-01-01..2019-12-31
  published:
    load:
      persistence: {mape: 5.78, rmse: 4507}
      chronos_bolt: {mape: 2.99, rmse: 2408}
      arimax: {mape: 2.51, rmse: 1706}
      chronos_2: {mape: 1.78, rmse: 1647}
      lightgbm_national: {name: XGBoost, mape: 1.63, rmse: 1416}
      gam: {name: GAM (regional), mape: 1.84, rmse: 1248}
      gam_national: {mape: 1.67, rmse: 1200}
      lstm: {mape: 1.46, rmse: 1078}
      LEConv: {mape: 1.14, rmse: 834, spread: 35}
      GatedGraphConv: {mape: 1.22, rmse: 881, spread: 29}
      GATv2Conv: {mape: 1.22, rmse: 881, spread: 30}
      ARMAConv: {mape: 1.24, rmse: 887, spread: 32}
      ResGatedGraphConv: {mape: 1.22, rmse: 890, spread: 36}
      SGConv: {mape: 1.24, rmse: 898, spread: 33}
      RGATConv: {mape: 1.22, rmse: 899, spread: 34}
      RGCNConv: {mape: 1.23, rmse: 910, spread: 43}
      GCNConv: {mape: 1.20, rmse: 925, spread: 46}
      GATConv: {mape: 1.23, rmse: 935, spread: 47}
      GConvGRU: {rmse: 857}
      DCRNN: {rmse: 878}
      uniform@networks: {name: Uniform average, mape: 1.11, rmse: 828, spread: 38}
      mlpol_bottom_up@networks: {name: MLpol (bottom-up), mape: 0.98, rmse: 754, spread: 37}
      mlpol@networks: {name: MLpol (top-level), mape: 0.98, rmse: 750, spread: 36}
      LEConv@seeds: {name: mean of 5 seeds, rmse: 930, spread: 43}
      ablation@graph: {name: 10 operators on DTW, rmse: 951}
      ablation@identity: {name: 10 operators on identity, rmse: 984}
