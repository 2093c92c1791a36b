name: wikimaths
description: >-
  Daily visits to 1,068 Wikipedia pages on mathematics, standardised as in PyTorch Geometric Temporal's loader.
  One day ahead, on the last tenth.
data: {source: benchmark, benchmark: wikimaths, targets: [visits]}
test: 2021-01-02..2021-03-15
windows: {length: once, warmup: 0}
adapt: false
graph: {method: published, neighbours: null}
audit: {span: all}
models:
  - persistence
  - historical_average
  - ar
  - ridge_var
  - {model: dlinear, options: {epochs: 4}}
  # A search for each page's orders takes too long for a default run: set order to null for it.
  - {model: sarima, options: {order: [1, 0, 1], seasonal_order: [1, 0, 1]}}
  - {model: window_cell, name: sarima_gru, residuals_of: sarima, options: {epochs: 4}}
