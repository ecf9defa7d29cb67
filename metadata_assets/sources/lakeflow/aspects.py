"""DataHub's aspects for pipelines and their tasks."""

from metadata_assets.model.aspects import Aspect, FineGrainedLineage


class DataFlowInfo(Aspect):
    aspect_name = "dataFlowInfo"
    name: str
    custom_properties: dict[str, str]
    env: str
    external_url: str | None = None


class DataJobInfo(Aspect):
    aspect_name = "dataJobInfo"
    name: str
    type: dict[str, str]
    flow_urn: str
    custom_properties: dict[str, str]
    env: str
    external_url: str | None = None


class DataJobInputOutput(Aspect):
    aspect_name = "dataJobInputOutput"
    input_datasets: list[str]
    output_datasets: list[str]
    fine_grained_lineages: list[FineGrainedLineage] | None = None
