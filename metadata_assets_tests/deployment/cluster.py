"""Celery workers, each on its own machine."""

import os
import signal
import sys
from contextlib import suppress

from metadata_assets_tests.deployment.machines import Machines
from metadata_assets_tests.servers.support import running, wait_until

WORKER_APP = "metadata_assets.defs.celery_worker"


class Cluster(Machines):
    def __init__(self, folder, recipe, broker_url):
        variables = {"METADATA_ASSETS_EXECUTOR": "celery", "CELERY_BROKER_URL": broker_url}
        super().__init__(folder, recipe, variables)

    def start_worker(self, name, app=WORKER_APP):
        """Returns its process, which leads a group of its own."""
        command = [sys.executable, "-m", "celery", "--app", app, "worker", "--concurrency", 1]
        command += ["--hostname", f"{name}@test", "--loglevel", "INFO", "--without-mingle"]
        process = self.enter_context(
            running(command, self.log(name), start_new_session=True, **self._machine(name))
        )
        self.callback(self.kill, process)
        return process

    def wait_for_workers(self, *names):
        wait_until(lambda: all(" ready." in self.log(n).read_text() for n in names), "workers")

    def kill(self, process):
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
