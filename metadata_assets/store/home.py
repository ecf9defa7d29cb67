"""Where state lives."""

import os
from pathlib import Path

HOME_VARIABLE = "METADATA_ASSETS_HOME"
RECIPES_VARIABLE = "METADATA_ASSETS_RECIPES"
STATE_VARIABLE = "METADATA_ASSETS_STATE_URL"
LOG_VARIABLE = "METADATA_ASSETS_LOG_URL"


def home_folder() -> Path:
    return Path(os.environ.get(HOME_VARIABLE) or ".metadata-assets").expanduser().absolute()
