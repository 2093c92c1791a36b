# Copied to $GTB_HOME/dagster/dagster.yaml on first use. Edit that copy to change an installation.
telemetry:
  enabled: false
nux:
  enabled: false
concurrency:
  runs:
    # One run of fits keeps every core busy, so backfills go one run at a time. That leaves a place for the
    # daily run, whose priority also puts it at the head of the queue.
    max_concurrent_runs: 3
    tag_concurrency_limits:
      - key: dagster/backfill
        limit: 1
run_queue:
  dequeue_interval_seconds: 1
run_monitoring:
  enabled: true
run_retries:
  # Only runs that ask for it, as scheduled daily runs do, and only when the run itself died.
  enabled: true
  retry_on_asset_or_op_failure: false
retention:
  sensor:
    purge_after_days: 7
