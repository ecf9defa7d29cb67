"""Which of Dagster's engines runs the steps."""

import os

import dagster as dg

from metadata_assets.common.errors import RecipeError, needs_extra
from metadata_assets.store.home import LOG_VARIABLE, STATE_VARIABLE

EXECUTOR_VARIABLE = "METADATA_ASSETS_EXECUTOR"
BROKER_VARIABLE = "CELERY_BROKER_URL"


def configured_executor() -> dg.ExecutorDefinition:
    name = os.environ.get(EXECUTOR_VARIABLE, "").strip().lower()
    if name in ("", "in_process"):
        return dg.in_process_executor  # a process for each step would add four seconds to a run
    if name == "multiprocess":
        return dg.multiprocess_executor
    if name == "celery":
        with needs_extra("celery"):
            from dagster_celery import celery_executor
        _require(name, STATE_VARIABLE, LOG_VARIABLE, BROKER_VARIABLE)
        # Given by name, so that the broker's password stays out of Dagster's storage and UI.
        broker = {"env": BROKER_VARIABLE}
        return celery_executor.configured({"broker": broker, "backend": broker})
    if name == "k8s":
        with needs_extra("k8s"):
            from dagster_k8s import k8s_job_executor
        _require(name, STATE_VARIABLE, LOG_VARIABLE)
        return k8s_job_executor
    raise RecipeError(
        f"{EXECUTOR_VARIABLE} is '{name}'. Set it to in_process, multiprocess, celery or k8s."
    )


def _require(executor: str, *variables: str) -> None:
    if unset := [name for name in variables if not os.environ.get(name)]:
        raise RecipeError(
            f"{EXECUTOR_VARIABLE}={executor} runs steps on machines that share no folder. "
            f"Set {' and '.join(unset)} on all of them."
        )
