"""DataHub's aspects for pipelines, their tasks and their runs."""

from metadata_assets.model.aspects import Aspect, AuditStamp, FineGrainedLineage, Record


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


class RunProperties(Aspect):
    aspect_name = "dataProcessInstanceProperties"
    name: str
    type: str
    created: AuditStamp
    custom_properties: dict[str, str]
    external_url: str


class RunRelationships(Aspect):
    aspect_name = "dataProcessInstanceRelationships"
    parent_template: str
    upstream_instances: list[str]


class RunResult(Record):
    type: str
    native_result_type: str


class RunEvent(Aspect):
    aspect_name = "dataProcessInstanceRunEvent"
    timestamp_millis: int
    status: str
    message_id: str  # keeps a start and an end apart when they have the same time
    result: RunResult | None = None
    duration_millis: int | None = None
