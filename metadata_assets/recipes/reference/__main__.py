"""Write the generated files: `python -m metadata_assets.recipes.reference docs`."""

import json
from argparse import ArgumentParser
from pathlib import Path

from metadata_assets.recipes.reference.page import options_page
from metadata_assets.recipes.reference.schema import recipe_schema


def generated_files() -> dict[str, str]:
    schema = json.dumps(recipe_schema(), indent=1)
    return {"options.md": options_page(), "recipe.schema.json": f"{schema}\n"}


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for name, text in generated_files().items():
        (folder / name).write_text(text, encoding="utf-8")
