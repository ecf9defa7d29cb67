"""Driving definitions as the Dagster daemon and UI do, in this process."""

import dagster as dg

from metadata_assets.defs.partitions import RANGE_END_TAG, RANGE_START_TAG


class Deployment:
    def __init__(self, definitions, instance):
        self.definitions = definitions
        self.instance = instance
        self._cursors = {}

    def tick(self, sensor):
        """Evaluate a sensor once, and return its run requests and its skip message."""
        context = dg.build_sensor_context(
            self.instance, self._cursors.get(sensor), definitions=self.definitions
        )
        tick = self.definitions.resolve_sensor_def(sensor).evaluate_tick(context)
        self._cursors[sensor] = tick.cursor
        return tick.run_requests or [], tick.skip_message

    def tick_and_run(self, sensor):
        requests, _ = self.tick(sensor)
        return [self.launch(request.job_name, tags=request.tags) for request in requests]

    def launch(self, job, keys=None, tags=None, config=None):
        """`keys` is the first and last partition of a range."""
        covered = dict(zip((RANGE_START_TAG, RANGE_END_TAG), keys or (), strict=False))
        return self.definitions.resolve_job_def(job).execute_in_process(
            {"ops": {name: {"config": value} for name, value in (config or {}).items()}},
            instance=self.instance,
            tags={**covered, **(tags or {})},
            raise_on_error=False,
        )
