name: pedalme_raw
description: >-
  The counts behind pedalme, on the same four weeks. They are also scored in the loader's units.
data: {source: benchmark, benchmark: pedalme_raw, targets: [deliveries]}
test: 2021-01-04..2021-01-25
windows: {length: once, warmup: 0}
adapt: false
graph: {method: published, neighbours: null}
audit: {span: all}
models:
  - persistence
  - ar
  - dlinear
  - {model: pooled_ar, options: {root: true}}
  - {model: sarima, options: {restricted: true}}
