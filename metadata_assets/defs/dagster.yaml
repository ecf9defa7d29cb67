telemetry:
  enabled: false

nux:
  enabled: false

# Otherwise each run prints all its events to the terminal. The UI shows them either way.
python_logs:
  python_log_level: INFO

run_queue:
  max_concurrent_runs: 4
  dequeue_interval_seconds: 1  # by default a launched run waits up to five

retention:
  schedule:
    purge_after_days: 30
  sensor:
    purge_after_days:
      skipped: 1
      failure: 7
      success: 7
