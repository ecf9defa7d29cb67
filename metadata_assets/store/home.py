"""Where state lives."""

import os
from pathlib import Path

HOME_VARIABLE = "METADATA_ASSETS_HOME"
RECIPES_VARIABLE = "METADATA_ASSETS_RECIPES"


def home_folder() -> Path:
    return Path(os.environ.get(HOME_VARIABLE) or ".metadata-assets").expanduser().absolute()
