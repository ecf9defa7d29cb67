"""Reading YAML, JSON and TOML files that people write."""

import json
import tomllib
from pathlib import Path
from typing import Any

import yaml

from metadata_assets.common.errors import IngestError

MAX_DEPTH = 100
MAX_VALUES = 5_000_000  # after aliases are expanded


class DocumentError(IngestError):
    """Its text never quotes the file, which may hold secrets."""


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"the key '{key.value}' appears twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_number(self, node: yaml.ScalarNode) -> object:
        """A password `0123` or a version `1.10` stays as typed."""
        kind = int if node.tag.endswith("int") else float
        try:
            number = kind(node.value)
        except ValueError:
            return node.value
        return number if str(number) == node.value else node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


class _WordsLoader(_Loader):
    """As in YAML 1.2, `no` and `on` are words."""


_WordsLoader.add_constructor(
    "tag:yaml.org,2002:bool",
    lambda _, node: {"true": True, "false": False}.get(node.value.lower(), node.value),
)


def read_document(path: Path, max_bytes: int, *, yes_no_as_text: bool = False) -> Any:
    """Parse by suffix. Anything that is not `.json` or `.toml` is YAML."""
    try:
        if path.stat().st_size > max_bytes:
            raise DocumentError(f"{path}: larger than the limit of {max_bytes >> 20} MiB.")
        loader = _WordsLoader if yes_no_as_text else _Loader
        return _parse(path.read_bytes(), path.suffix.lower(), loader)
    except OSError as error:
        raise DocumentError(f"{path}: {error.strerror}. Check the path.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = error.problem or ""
        if "tag" in problem or "alias" in problem:  # these would quote an unquoted password
            problem = "a value starts with ! or *"
        raise DocumentError(
            f"{path}{line}: not valid YAML: {problem}. "
            "Use plain spaces, not tabs or no-break ones, and quote values with special characters."
        ) from None
    except (yaml.YAMLError, UnicodeError):
        raise DocumentError(f"{path}: not readable text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise DocumentError(f"{path}: cannot be parsed: {error}") from None


def _parse(content: bytes, suffix: str, loader: type[_Loader]) -> Any:
    if suffix == ".json":
        return json.loads(content)
    if suffix == ".toml":
        return tomllib.loads(content.decode("utf-8-sig"))
    _check_yaml_size(content)
    documents = [item for item in yaml.load_all(content, loader) if item is not None]
    if len(documents) > 1:
        raise ValueError("it holds several YAML documents. Give each its own file.")
    return documents[0] if documents else None


def _check_yaml_size(content: bytes) -> None:
    """Deep nesting overflows libyaml's stack, and aliases can multiply without end."""
    values = 0
    open_collections: list[tuple[str | None, int]] = []
    anchor_sizes: dict[str | None, int] = {}
    for event in yaml.parse(content, _Loader):
        values += 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
            anchor_sizes[event.anchor] = MAX_VALUES  # an alias inside its own anchor
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            anchor_sizes[anchor] = values - start
        elif isinstance(event, yaml.AliasEvent):
            values += anchor_sizes.get(event.anchor, 0)
        if len(open_collections) > MAX_DEPTH or values > MAX_VALUES:
            raise ValueError(f"it exceeds {MAX_DEPTH} levels or {MAX_VALUES:,} values.")
