"""The application for `celery --app metadata_assets.defs.celery_worker worker`."""

import os

from metadata_assets.common.errors import RecipeError, needs_extra
from metadata_assets.defs.executors import BROKER_VARIABLE

with needs_extra("celery"):
    from dagster_celery.app import app

# After this long, a step goes to another worker even if the first is alive. That wastes only time.
REDELIVER_AFTER_SECONDS = 3600

if not (broker := os.environ.get(BROKER_VARIABLE)):
    raise RecipeError(f"Set {BROKER_VARIABLE} to the broker, such as redis://redis:6379/0.")

app.conf.update(
    broker_transport_options={"visibility_timeout": REDELIVER_AFTER_SECONDS},
    result_backend=broker,
    # Dagster fails the run if a step's worker dies. With these, the step is run again instead.
    task_acks_late=True,
    task_reject_on_worker_lost=True,
    worker_prefetch_multiplier=1,
)
