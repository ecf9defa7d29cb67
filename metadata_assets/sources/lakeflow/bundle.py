"""Putting an Asset Bundle together as the Databricks CLI does: files, target, variables."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from metadata_assets.common.documents import read_document
from metadata_assets.common.errors import IngestError
from metadata_assets.common.report import Report
from metadata_assets.sources.lakeflow.parsing import DefinitionError
from metadata_assets.sources.lakeflow.references import Resolver
from metadata_assets.sources.lakeflow.settings import Json

MAX_FILE_BYTES = 64 << 20
VARIABLE_PREFIX = "BUNDLE_VAR_"
OVERRIDES_GLOB = ".databricks/bundle/*/variable-overrides.json"
SHORT_NAME = "workspace.current_user.short_name"
USER_NAME = "workspace.current_user.userName"


class Bundle:
    """`user` is who would deploy it, if that is known."""

    def __init__(
        self,
        folder: Path,
        documents: Mapping[Path, Json],
        target: str | None,
        variables: Mapping[str, Any],
        user: str | None,
    ) -> None:
        self._folder = folder
        self.origins = _pipeline_origins(documents)
        tree: Json = {}
        for document in documents.values():
            _merge(tree, document)
        # Only what `bundle validate` prints has this, and there the names are already prefixed.
        self._applied_target = section(tree, "bundle").get("target")
        self.target = self._choose_target(section(tree, "targets"), target or self._applied_target)
        chosen = section(tree, "targets", self.target)
        for path, document in documents.items():
            for key in section(document, "targets", self.target, "resources", "pipelines"):
                self.origins.setdefault(key, path)
        declared = section(tree, "variables")
        _merge(tree, {key: value for key, value in chosen.items() if key != "variables"})
        _merge(tree, {"bundle": {"target": self.target, "environment": self.target}})
        self.tree = tree

        given = {name: value for name, value in variables.items() if "." in name}
        tree["var"] = self._variables(declared, section(chosen, "variables"))
        tree["var"] |= {name.removeprefix("var."): value for name, value in variables.items()}
        self._in_development = chosen.get("mode") == "development"
        if user:
            short_name = re.sub(r"\W+", "_", user.partition("@")[0]).strip("_")
            given = {USER_NAME: user, SHORT_NAME: short_name} | given
        self._given = given
        self.resolver = Resolver(tree, given)

    @property
    def name_prefix(self) -> str:
        """What deploying puts before each pipeline's name."""
        if self._applied_target:
            return ""
        prefix = section(self.tree, "presets").get("name_prefix")
        default = f"[dev ${{{SHORT_NAME}}}] " if self._in_development else ""
        return str(Resolver(self.tree, self._given).resolve(prefix or default))

    def prefix_schemas(self, report: Report) -> None:
        """The schemas that a bundle creates get the prefix too. Call this before resolving."""
        schemas = section(self.tree, "resources", "schemas")
        skipped = section(self.tree, "experimental").get("skip_name_prefix_for_schema")
        if _is_true(skipped) or not (schemas and (prefix := self.name_prefix)):
            return
        if "${" in prefix:
            report.warn(
                "This target prefixes its schemas with the user's name, which is left out here",
                f"target {self.target}: set {SHORT_NAME} under the recipe's `variables`",
            )
            return
        prefix = re.sub(r"\W+", "_", prefix.replace("[", "").strip())
        names = {key: section(schemas, key).get("name") for key in schemas}
        renamed = {key: {"name": f"{prefix}{name}"} for key, name in names.items() if name}
        _merge(self.tree, {"resources": {"schemas": renamed}})

    def _choose_target(self, targets: Json, asked: str | None) -> str:
        if not targets:
            return asked or "default"
        defaults = [name for name in targets if _is_true(section(targets, name).get("default"))]
        candidates = [asked] if asked else defaults or list(targets)
        if len(candidates) == 1 and candidates[0] in targets:
            return candidates[0]
        problem = f"has no target '{asked}'" if asked else "has no single default target"
        raise IngestError(
            f"{self._folder}: the bundle {problem}. "
            f"Set the recipe's `target` to one of: {', '.join(targets)}."
        )

    def _variables(self, declared: Json, of_target: Json) -> Json:
        values = {name: _value_of(entry) for name, entry in (declared | of_target).items()}
        for name, entry in of_target.items():
            if values[name] is None and not (isinstance(entry, dict) and "lookup" in entry):
                values[name] = _value_of(declared.get(name))
        overrides = self._folder / OVERRIDES_GLOB.replace("*", self.target)
        if overrides.is_file():
            name = str(overrides)
            values |= section({name: read_file(overrides)}, name)
        return values | environment_variables()


def read_file(path: Path) -> Any:
    """A column can be called `No`, which the Databricks CLI keeps as text."""
    return read_document(path, MAX_FILE_BYTES, yes_no_as_text=True)


def environment_variables() -> dict[str, str]:
    return {
        name.removeprefix(VARIABLE_PREFIX): value
        for name, value in sorted(os.environ.items())
        if name.startswith(VARIABLE_PREFIX)
    }


def section(tree: Json, *keys: str) -> Json:
    """The section at `keys`, which is empty if any of them is absent or has nothing after it."""
    for depth, key in enumerate(keys, 1):
        tree = tree.get(key) or {}
        if not isinstance(tree, dict):
            raise DefinitionError(
                f"{'.'.join(keys[:depth])}: should be a section of keys and values. "
                "Check the indentation."
            )
    return {str(key): value for key, value in tree.items()}


def _is_true(value: object) -> bool:
    return str(value).lower() in ("true", "yes", "y", "on")


def _value_of(entry: Any) -> Any:
    """A variable is a bare value, or a section. `bundle validate` adds the resolved `value`."""
    is_declaration = isinstance(entry, dict) and (
        entry.keys() <= {"default", "description", "lookup", "type", "value"}
    )
    return entry.get("value", entry.get("default")) if is_declaration else entry


def _pipeline_origins(documents: Mapping[Path, Json]) -> dict[str, Path]:
    origins: dict[str, Path] = {}
    for path, document in documents.items():
        try:
            keys = section(document, "resources", "pipelines")
        except IngestError as error:
            raise IngestError(f"{path}: {error}") from None
        for key in keys:
            if (first := origins.setdefault(key, path)) != path:
                raise IngestError(
                    f"{path}: resources.pipelines.{key} is also defined in {first}. Rename one."
                )
    return origins


def _merge(base: Json, override: Json) -> None:
    """Sections merge and lists append. Nothing below `base` is changed, as aliases share it."""
    for key, value in override.items():
        held = base.get(key)
        if isinstance(held, dict) and isinstance(value, dict):
            base[key] = dict(held)
            _merge(base[key], value)
        elif isinstance(held, list) and isinstance(value, list):
            base[key] = _by_label(held + value) if key == "clusters" else held + value
        elif value is not None or key not in base:
            base[key] = value


def _by_label(clusters: list[Any]) -> list[Any]:
    merged: Json = {}
    for cluster in clusters:
        label = cluster.get("label", "default") if isinstance(cluster, dict) else cluster
        _merge(merged, {str(label).lower(): cluster})
    return list(merged.values())
