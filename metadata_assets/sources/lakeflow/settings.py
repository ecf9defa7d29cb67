"""What the typed settings share. Unknown keys and enum values are kept."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
)

from metadata_assets.common.options import OneOrMany

Json = dict[str, Any]


@dataclass(frozen=True)
class Known:
    """Marks a field as an enum. Databricks adds members, so another value is only reported."""

    values: tuple[str, ...]


Trimmed = Annotated[str, StringConstraints(strip_whitespace=True)]
Name = Annotated[Trimmed, Field(min_length=1)]
Member = Annotated[Trimmed, AfterValidator(str.upper)]
Columns = Annotated[list[Name] | None, OneOrMany]


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="allow",
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        serialize_by_alias=True,
        defer_build=True,
    )

    def as_json(self) -> Json:
        return self.model_dump(exclude_unset=True)
