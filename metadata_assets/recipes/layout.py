"""The top level of a recipe file."""

import re
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from metadata_assets.common.datahub_api import DataHubApi
from metadata_assets.common.options import Options

_CRON = re.compile(r"@(hourly|daily|weekly|monthly)|(\S+\s+){4}\S+")


class Plugin(Options):
    type: str = Field(description="Which one to use.")
    config: dict[str, Any] = Field({}, description="Its options.")


class Flags(Options):
    ignored_options = frozenset(
        {
            "generate_browse_path_v2",
            "generate_browse_path_v2_dry_run",
            "generate_memory_profiles",
            "progress_report_max_failures",
            "progress_report_max_infos",
            "progress_report_max_warnings",
            "report_failure_sample_size",
            "report_info_sample_size",
            "report_warning_sample_size",
        }
    )
    refused_options = {
        "auto_resolve_lineage_urns": (
            {"enabled": False},
            "URNs are not looked up. Match the warehouse with convert_urns_to_lowercase.",
        )
    }

    set_system_metadata: bool = Field(True, description="Stamp each aspect with this run's id.")
    set_system_metadata_pipeline_name: bool = Field(
        True, description="Stamp `pipeline_name` as well."
    )


class ExtractorConfig(Flags):
    ignored_options = frozenset({"unpack_mces_into_mcps"})


class SourcePlugin(Plugin):
    ignored_options = frozenset({"extractor"})

    extractor_config: ExtractorConfig | None = Field(
        None, description="Where older recipes keep their `flags`."
    )


class Schedule(Options):
    cron: str = Field(description="When to run, such as `0 6 * * *`.")
    timezone: str = Field("UTC", description="IANA time zone, such as `Europe/Paris`.")

    @model_validator(mode="wrap")
    @classmethod
    def _accept_bare_cron(cls, value: Any, handler: Any) -> Any:
        return handler({"cron": value} if isinstance(value, str) else value)

    @field_validator("cron")
    @classmethod
    def _valid_cron(cls, cron: str) -> str:
        if not _CRON.fullmatch(cron.strip()):
            raise ValueError(f"'{cron}' is no cron expression. Write five fields, like 0 6 * * *")
        return " ".join(cron.split())

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"'{name}' is no time zone. Write one like Europe/Paris") from None
        return name


class RecipeLayout(Options):
    ignored_options = frozenset({"failure_log", "recording", "reporting"})

    pipeline_name: str | None = Field(
        None, min_length=1, description="Names the recipe's state. Default: the file's stem."
    )
    run_id: str | None = Field(None, description="Stamped on aspects instead of a generated id.")
    source: SourcePlugin = Field(description="What to read.")
    transformers: list[Plugin] = Field([], description="What to add to it, in order.")
    sink: Plugin | None = Field(None, description="Where to publish.")
    datahub_api: DataHubApi | None = Field(None, description="The DataHub that a source reads.")
    flags: Flags = Field(Flags(), description="How system metadata is stamped.")
    schedule: Schedule | None = Field(None, description="Run on a schedule instead of a sensor.")

    def all_flags(self) -> Flags:
        former = self.source.extractor_config
        chosen = former.model_dump(exclude_unset=True) if former else {}
        return Flags(**chosen | self.flags.model_dump(exclude_unset=True))
