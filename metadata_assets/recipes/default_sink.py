"""Where DataHub's own command would send a recipe that names no sink."""

import os
from pathlib import Path
from typing import Any

from metadata_assets.common.documents import read_document

MAX_SETTINGS_BYTES = 1 << 20


def configured_server() -> dict[str, Any] | None:
    """The `datahub-rest` options from the environment or `~/.datahubenv`, if there are any."""
    if server := _server_from_environment():
        return {"server": server, "token": os.environ.get("DATAHUB_GMS_TOKEN")}
    settings = Path.home() / ".datahubenv"
    if os.environ.get("DATAHUB_SKIP_CONFIG", "").lower() in ("true", "1") or not settings.exists():
        return None
    document = read_document(settings, MAX_SETTINGS_BYTES)
    return document.get("gms") if isinstance(document, dict) else None


def _server_from_environment() -> str | None:
    host, port = os.environ.get("DATAHUB_GMS_HOST"), os.environ.get("DATAHUB_GMS_PORT")
    if host and port:
        host = f"{os.environ.get('DATAHUB_GMS_PROTOCOL', 'http')}://{host}:{port}"
    return os.environ.get("DATAHUB_GMS_URL") or host
