# Copied to $GTB_HOME/dagster/dagster.yaml on first use. Edit that copy to change an installation.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    # One run of fits keeps every core busy.
    max_concurrent_runs: 2
run_monitoring:
  enabled: true
