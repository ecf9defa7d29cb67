# The Dagster instance of compose.yaml, or of any deployment outside Kubernetes.
# Dagster's tables and ours share one database.
storage:
  postgres:
    postgres_url:
      env: METADATA_ASSETS_STATE_URL

# Steps run on machines that share no folder. What they log is in the event log.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

telemetry:
  enabled: false

nux:
  enabled: false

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
