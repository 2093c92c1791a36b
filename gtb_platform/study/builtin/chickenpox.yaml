name: chickenpox
description: >-
  Weekly chickenpox cases in 20 Hungarian counties as PyTorch Geometric Temporal's loader has them: differenced
  and standardised. One week ahead, on the last tenth.
data: {source: benchmark, benchmark: chickenpox, targets: [change]}
test: 2014-01-06..2014-12-29
windows: {length: once, warmup: 0}
adapt: false
graph: {method: published, neighbours: null}
audit: {span: all}
models:
  - persistence
  - historical_average
  - ar
  - ridge_var
  - dlinear
  - {model: sarima, options: {restricted: true}}
  - arima_time
  - tde_gnn
  - {model: window_cell, name: sarima_gru, residuals_of: sarima}
  - {model: window_lstm, name: sarima_lstm, residuals_of: sarima}
  - {model: window_cell, name: sarima_gru_time, residuals_of: arima_time, options: {harmonics: 3}}
  - {model: window_lstm, name: sarima_lstm_time, residuals_of: arima_time, options: {harmonics: 3}}
