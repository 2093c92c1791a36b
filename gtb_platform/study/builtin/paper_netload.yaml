name: paper_netload
description: >-
  GraphToolbox's net-load study, directly and by components: train on 2014-2017, validate on 2018, test on
  2019, with one fit, a midnight origin and the target day's weather for every model.
data:
  source: france
  targets: [load, wind, solar]
  known_ahead: [temperature, humidity, cloud_cover, wind_speed, wind_direction, wind_gust, pressure]
  timezone: Europe/Paris
  country: FR
derived:
  net_load: {formula: load - wind - solar, direct: true}
test: 2019-01-01..2019-12-31
windows: {length: year, validation: 365d}
adapt: false
graph: {method: dtw, neighbours: 3}
network: {layers: 1}
models:
  - persistence
  - gam
  - gam_national
  - lightgbm
  - lightgbm_national
  - {model: lstm, targets: [net_load]}
  - {model: arimax, targets: [net_load]}
  - station_network
  - GCN2Conv
  - FastRGCNConv
  - RGATConv
  - GatedGraphConv
  - ResGatedGraphConv
  - FiLMConv
  - GMMConv
  - PANConv
  - GATConv
  - SuperGATConv
report:
  published_in: GraphToolbox (Campagne et al.), Tables II and VI and section V.B
  published_for: 2019-01-01..2019-12-31
  published:
    net_load:
      persistence@direct: {smape: 8.89, rmse: 5636}
      chronos_bolt@direct: {smape: 5.70, rmse: 3676}
      arimax@direct: {smape: 5.04, rmse: 2933}
      chronos_2@direct: {smape: 3.43, rmse: 2344}
      lightgbm_national@direct: {name: XGBoost, smape: 3.33, rmse: 2031}
      gam_national@direct: {smape: 2.92, rmse: 1763}
      lstm@direct: {smape: 2.83, rmse: 1746}
      gam@direct: {name: GAM (regional), smape: 2.86, rmse: 1723}
      GCN2Conv@direct: {smape: 3.26, rmse: 2038, spread: 62}
      FastRGCNConv@direct: {smape: 3.40, rmse: 2078, spread: 62}
      RGATConv@direct: {smape: 3.41, rmse: 2145, spread: 71}
      GatedGraphConv@direct: {smape: 3.43, rmse: 2150, spread: 64}
      ResGatedGraphConv@direct: {smape: 3.48, rmse: 2188, spread: 69}
      FiLMConv@direct: {smape: 3.52, rmse: 2193, spread: 68}
      GMMConv@direct: {smape: 3.42, rmse: 2205, spread: 74}
      PANConv@direct: {smape: 3.51, rmse: 2233, spread: 77}
      GATConv@direct: {smape: 3.61, rmse: 2257, spread: 73}
      SuperGATConv@direct: {smape: 3.69, rmse: 2325, spread: 94}
      GConvGRU@direct: {name: unrolled, rmse: 2280}
      DCRNN@direct: {name: unrolled, rmse: 2289}
      additive_graph@direct: {rmse: 2386}
      mlpol@networks@direct: {name: MLpol (top-level), smape: 3.14, rmse: 2000, spread: 71}
      uniform@networks@direct: {name: Uniform average, smape: 3.09, rmse: 1980, spread: 67}
      mlpol_bottom_up@networks@direct: {name: MLpol (bottom-up), smape: 3.06, rmse: 1963, spread: 65}
      GatedGraphConv: {name: decomposed, smape: 2.97, rmse: 1927, spread: 59}
      mlpol@networks: {name: decomposed MLpol (top-level), smape: 2.90, rmse: 1890, spread: 60}
      mlpol_bottom_up@networks: {name: decomposed MLpol (bottom-up), smape: 2.87, rmse: 1884, spread: 62}
      GCN2Conv@direct@seeds: {name: mean of 5 seeds, rmse: 2185, spread: 65}
      GatedGraphConv@seeds: {name: decomposed mean of 5 seeds, rmse: 1985, spread: 43}
