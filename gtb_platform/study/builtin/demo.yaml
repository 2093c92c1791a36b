name: demo
description: A seeded SYNTHETIC grid of 12 regions. Its figures say nothing about real forecasts.
data:
  source: synthetic
  targets: [load]
  known_ahead: [temperature, cloud_cover, wind_speed, humidity]
  timezone: Europe/Paris
  country: FR
test: 2023-10-01..2023-12-31
windows: {length: quarter, validation: 60d}
models: [persistence, ridge, lightgbm, GCNConv, GATConv]
network: {epochs: 30}
adapt: false
ablation: [GCNConv]
