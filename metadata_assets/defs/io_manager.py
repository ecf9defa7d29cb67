"""The IO manager that keeps assets in a recipe's Parquet log."""

from dataclasses import dataclass

import dagster as dg
import pyarrow as pa

from metadata_assets.defs.cancelling import cancellable
from metadata_assets.defs.handle import RecipeHandle
from metadata_assets.defs.partitions import mirror_keys
from metadata_assets.defs.presentation import log_findings, step_metadata
from metadata_assets.model.batch import BATCH_SCHEMA, is_timeseries
from metadata_assets.pipeline.extraction import ReadChoices, extract
from metadata_assets.pipeline.pipeline import Pipeline
from metadata_assets.pipeline.windows import load_windows
from metadata_assets.store.store import Store

IO_MANAGER_KEY = "metadata_log"
RECIPE_METADATA_KEY = "recipe"
TIMESERIES_STREAM = "timeseries"


@dataclass(frozen=True)
class Extraction:
    """An asset's output: batches that are read from the source as the IO manager stores them."""

    handle: RecipeHandle
    pipeline: Pipeline
    stream: str
    choices: ReadChoices


class ParquetLogIOManager(dg.IOManager):
    """Appends what is new. Loads the recipe's current aspects, whatever the partitions."""

    def handle_output(self, context: dg.OutputContext, obj: Extraction) -> None:
        stream = obj.pipeline.streams[obj.stream]
        with cancellable(context.step_context.instance, context.run_id):
            result = extract(obj.pipeline, stream, obj.choices)
        obj.handle.on_result(result)
        log_findings(context.log, result)
        if result.error:
            raise dg.Failure(result.error, allow_retries=False)
        context.add_output_metadata(step_metadata(result, "logged"))

        keys = [window.key for window in load_windows(obj.pipeline, stream)]
        mirror_keys(context.step_context.instance, obj.handle, obj.stream, keys)
        # Catching up can run on into windows that were planned after the launch.
        for key in sorted(set(result.windows) - set(context.asset_partition_keys)):
            context.log_event(dg.AssetMaterialization(context.asset_key, partition=key))

    def load_input(self, context: dg.InputContext) -> object:
        assert context.upstream_output
        log = Store().log(context.upstream_output.definition_metadata[RECIPE_METADATA_KEY])
        only_events = context.asset_key.path[-1] == TIMESERIES_STREAM
        batches = log.current(
            where=is_timeseries if only_events else None, columns=BATCH_SCHEMA.names
        )
        reader = pa.RecordBatchReader.from_batches(BATCH_SCHEMA, batches)
        wanted = context.dagster_type.typing_type
        if wanted is pa.RecordBatchReader:
            return reader
        return reader.read_all() if wanted is pa.Table else reader.read_pandas()
