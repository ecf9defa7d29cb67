telemetry:
  enabled: false

nux:
  enabled: false

run_queue:
  max_concurrent_runs: 4

retention:
  schedule:
    purge_after_days: 30
  sensor:
    purge_after_days:
      skipped: 1
      failure: 7
      success: 7
