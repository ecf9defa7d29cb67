"""One proposal on its way to DataHub, by any transport."""

from typing import Any

import msgspec

from metadata_assets.model import half_pairs
from metadata_assets.model.batch import PATCH

CREATE = "CREATE"
CREATE_ENTITY = "CREATE_ENTITY"
DELETE = "DELETE"

# Without it the server refuses to create what exists, and a resent row would never pass.
_IF_ABSENT = {"If-None-Match": "*"}
HEADERS = {CREATE: _IF_ABSENT, CREATE_ENTITY: _IF_ABSENT}


class Write(msgspec.Struct, gc=False):
    """A row of the log becomes none, one or, for some patches, two of these."""

    row: int
    urn: str
    aspect: str
    change_type: str
    value: str
    system_metadata: str | None
    is_event: bool  # of a timeseries aspect
    has_doubtful_urn: bool = False

    @property
    def content_type(self) -> str:
        return "application/json-patch+json" if self.change_type == PATCH else "application/json"


class EventIdentity(msgspec.Struct, rename="camel"):
    """With the URN and aspect, the fields by which DataHub tells events apart."""

    timestamp_millis: int
    event_granularity: Any = None
    message_id: str | None = None
    partition_spec: Any = None

    def as_text(self) -> bytes:
        return msgspec.json.encode(self, order="sorted")


_decode_identity = msgspec.json.Decoder(EventIdentity).decode


def event_identity(value: str | bytes) -> EventIdentity | None:
    try:
        return _decode_identity(
            half_pairs.hide(value.encode() if isinstance(value, str) else value)
        )
    except (msgspec.DecodeError, RecursionError):
        return None
