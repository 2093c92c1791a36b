name: chickenpox_raw
description: >-
  The counts behind chickenpox, on the same last 52 weeks. They are also scored in the loader's units. The
  models were chosen on 2010-2013.
data: {source: benchmark, benchmark: chickenpox_raw, targets: [cases]}
test: 2014-01-06..2014-12-29
windows: {length: once, warmup: 0}
adapt: false
graph: {method: published, neighbours: null}
audit: {span: all, experiments: [differencing, heterogeneity]}
models: [persistence, ar]
