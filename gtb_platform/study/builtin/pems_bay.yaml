name: pems_bay
description: >-
  Speeds in mph at 325 sensors in the Bay Area, every 5 minutes. Twelve steps in and twelve out, split 70/10/20
  by whole days, with zeros masked.
data: {source: benchmark, benchmark: pems_bay, targets: [speed]}
test: 2017-05-26..2017-06-30
windows: {length: once, validation: 18d}
adapt: false
graph: {method: published, neighbours: null}
audit: {span: all}
horizon: 12
stride: 1
models:
  - persistence
  - historical_average
  - ar
  - {model: dlinear, options: {loss: absolute, epochs: 10}}
  - {model: sarima, options: {order: [4, 1, 4], seasonal_order: [4, 1, 4], season: 12}}
  - {model: window_cell, name: sarima_gru, residuals_of: sarima, options: {loss: absolute, epochs: 10, harmonics: 3}}
  - {model: stid, options: {loss: absolute, epochs: 10, width: 16}}
