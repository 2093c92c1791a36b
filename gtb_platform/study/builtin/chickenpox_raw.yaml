name: chickenpox_raw
description: >-
  The counts behind chickenpox, on the same last 52 weeks. They are also scored in the loader's units. The
  models were chosen on 2010-2013.
data: {source: benchmark, benchmark: chickenpox_raw, targets: [cases]}
test: 2014-01-06..2014-12-29
windows: {length: once, warmup: 364d}
adapt: false
graph: {method: published, neighbours: null}
audit: {span: all, experiments: [differencing, heterogeneity]}
models:
  - persistence
  - {model: ar, aggregate: false}
  - {model: pooled_ar, options: {lags: 8, harmonics: 10, root: true}}
  - {model: pooled_ar, name: pooled_ar_smooth, options: {lags: 8, harmonics: 6, root: true, penalty: 300}}
  - {model: window_lstm, options: {lags: 12, harmonics: 8, epochs: 10}}
combination: {rule: uniform, reconciliation: bottom_up}
