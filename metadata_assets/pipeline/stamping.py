"""System metadata, as DataHub's `flags.set_system_metadata` prescribes it."""

import secrets
import time
from datetime import UTC, datetime
from typing import Any

import msgspec
import pyarrow as pa

from metadata_assets.model.batch import BATCH_SCHEMA
from metadata_assets.recipes.recipe import Recipe

_COLUMN = BATCH_SCHEMA.get_field_index("system_metadata")
_decode = msgspec.json.Decoder(dict[str, Any]).decode
_encode = msgspec.json.Encoder().encode


class Stamper:
    def __init__(self, recipe: Recipe) -> None:
        self._defaults: dict[str, Any] = {}
        self._overrides: dict[str, Any] = {}
        if recipe.flags.set_system_metadata:
            started = f"{datetime.now(UTC):%Y_%m_%d-%H_%M_%S}"
            generated = f"{recipe.source_type}-{started}-{secrets.token_hex(3)}"
            self._defaults["lastObserved"] = int(time.time() * 1000)
            self._overrides["runId"] = recipe.run_id or generated
            if recipe.pipeline_name and recipe.flags.set_system_metadata_pipeline_name:
                self._overrides["pipelineName"] = recipe.pipeline_name

    def __call__(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        column = batch.column(_COLUMN).cast(pa.binary()).dictionary_encode(null_encoding="encode")
        stamped = pa.array(map(self._stamp, column.dictionary.to_pylist()), pa.binary())
        texts = stamped.view(pa.string()).take(column.indices)
        return batch.set_column(_COLUMN, BATCH_SCHEMA.field(_COLUMN), texts)

    def _stamp(self, text: bytes | None) -> bytes | None:
        try:
            original = _decode(text) if text else {}
        except msgspec.DecodeError:  # bookkeeping is not worth losing the aspect for
            original = {}
        if isinstance(properties := original.get("properties"), dict):
            properties.pop("isNoOp", None)  # DataHub would store the aspect but never index it
        fields = {**self._defaults, **original, **self._overrides}
        return _encode(fields) if fields else None
