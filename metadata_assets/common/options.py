"""Building blocks of recipe options. Field descriptions become the options reference."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

MOST_OPTIONS_LISTED = 20


class Options(BaseModel):
    """A section of a recipe. Type every credential as `SecretStr`, so that it is scrubbed."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        validate_by_name=True,
        defer_build=True,
    )

    # Options of the original tool that cannot change our result.
    ignored_options: ClassVar[frozenset[str]] = frozenset()
    # Options we do not honour: the value that is harmless, and what to do about any other.
    refused_options: ClassVar[Mapping[str, tuple[object, str]]] = {}
    # Former names that the original tool still takes, each with today's.
    renamed_options: ClassVar[Mapping[str, str]] = {}

    @model_validator(mode="before")
    @classmethod
    def _screen_keys(cls, section: Any) -> Any:
        if not isinstance(section, dict):
            return section
        section = cls._with_current_names(section)
        known = set(cls.model_fields) | {
            field.alias for field in cls.model_fields.values() if field.alias
        }
        problems = [
            InitErrorDetails(type=PydanticCustomError("option", problem), loc=(key,), input=None)
            for key, value in section.items()
            if key not in known and (problem := cls._problem_with(str(key), value, known))
        ]
        if problems:
            raise ValidationError.from_exception_data(cls.__name__, problems, hide_input=True)
        # A key with nothing after it is an empty section, which means the default.
        return {key: value for key, value in section.items() if key in known and value is not None}

    @classmethod
    def _with_current_names(cls, section: dict[Any, Any]) -> dict[Any, Any]:
        section = dict(section)
        for former, current in cls.renamed_options.items():
            if (value := section.pop(former, None)) is not None:
                if section.get(current) is not None:
                    raise ValueError(f"{former} is the former name of {current}. Keep only one.")
                section[current] = value
        return section

    @classmethod
    def _problem_with(cls, key: str, value: object, known: set[str]) -> str | None:
        if key in cls.ignored_options:
            return None
        if key in cls.refused_options:
            harmless, advice = cls.refused_options[key]
            if value is None or str(value).lower() == str(harmless).lower():
                return None
            return f"this option is not supported. {advice}"
        by_lower_case = {name.lower(): name for name in known}
        if close := get_close_matches(key.lower(), by_lower_case, n=1):
            return f"unknown option. Did you mean '{by_lower_case[close[0]]}'?"
        names = sorted(field.alias or name for name, field in cls.model_fields.items())
        if len(names) > MOST_OPTIONS_LISTED:
            return "unknown option. Remove it, or look for its name in docs/options.md."
        return f"unknown option. The options here are: {', '.join(names)}"


def _upper(value: object) -> object:
    return value.upper() if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _compilable(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"'{pattern}' is not a regular expression: {error}") from None
    return pattern


class _Located(str):
    typed: str


def _locate(path: str, info: ValidationInfo) -> str:
    """Resolve against the working directory as DataHub does, else beside the recipe."""
    if "://" in path:
        return path
    typed = Path(path).expanduser()
    folder: Path | None = (info.context or {}).get("recipe_folder")
    # A glob, or a file that is not there yet, goes by the nearest folder that exists.
    places = [typed, *typed.parents[:-1]]
    nearest = next((p for p in places if p.exists() or (folder and (folder / p).exists())), None)
    if folder and nearest and not nearest.exists():
        located = _Located(folder / typed)
        located.typed = str(typed)
        return located
    return str(typed)


def as_typed(path: str) -> str:
    """An `InputPath` as the recipe gives it, which stays the same when a checkout moves."""
    return path.typed if isinstance(path, _Located) else path


AnyCase = BeforeValidator(_upper)
OneOrMany = BeforeValidator(_listed)
Regex = Annotated[str, AfterValidator(_compilable)]
InputPath = Annotated[str, AfterValidator(_locate)]
WriteSemantics = Annotated[Literal["PATCH", "OVERRIDE"], AnyCase]
Env = Annotated[
    Literal[
        "PROD", "DEV", "TEST", "QA", "UAT", "EI", "PRE", "STG", "NON_PROD", "CORP", "RVW",
        "PRD", "TST", "SIT", "SBX", "SANDBOX", "CERT",
    ],
    AnyCase,
]  # fmt: skip


class AllowDeny(Options):
    """Regular expressions matched from the start of a name. Deny wins."""

    allow: Annotated[list[Regex], OneOrMany] = Field([".*"], description="Names to include.")
    deny: Annotated[list[Regex], OneOrMany] = Field([], description="Names to leave out.")
    ignore_case: bool = Field(True, alias="ignoreCase", description="Match in any letter case.")

    @cached_property
    def _compiled(self) -> tuple[list[re.Pattern[str]], ...]:
        flags = re.IGNORECASE if self.ignore_case else re.NOFLAG
        return tuple([re.compile(p, flags) for p in side] for side in (self.allow, self.deny))

    @property
    def allows_everything(self) -> bool:
        return ".*" in self.allow and not self.deny

    def allows(self, name: str) -> bool:
        allow, deny = self._compiled
        return any(p.match(name) for p in allow) and not any(p.match(name) for p in deny)


class StatefulIngestion(Options):
    ignored_options = frozenset({"state_provider", "max_checkpoint_state_size"})

    enabled: bool = Field(True, description="Remember what was sent, and send only changes.")
    ignore_old_state: bool = Field(False, description="Read and send everything again.")
    ignore_new_state: bool = Field(False, description="Do not move the watermark.")
    remove_stale_metadata: bool = Field(
        True,
        description="Soft-delete entities that are gone from the source. "
        "Acts only if the recipe itself sets this or `enabled`.",
    )
    fail_safe_threshold: float = Field(
        75.0, ge=0, le=100, description="Remove nothing if more than this percentage is gone."
    )

    @property
    def reads_everything(self) -> bool:
        return not self.enabled or self.ignore_old_state

    @property
    def removes_stale(self) -> bool:
        asked = self.model_fields_set & {"enabled", "remove_stale_metadata"}
        trusts_state = not (self.reads_everything or self.ignore_new_state)
        return bool(asked) and self.remove_stale_metadata and trusts_state
