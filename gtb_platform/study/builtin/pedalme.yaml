name: pedalme
description: >-
  Weekly bicycle deliveries in 15 parts of London as PyTorch Geometric Temporal's loader has them: differences
  of logarithms. One week ahead, on the last four weeks.
data: {source: benchmark, benchmark: pedalme, targets: [change]}
test: 2021-01-04..2021-01-25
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
