"""The aspects of a process instance: one run of a pipeline, or one build of a model."""

from metadata_assets.model.aspects import Aspect, AuditStamp, Record


class RunProperties(Aspect):
    aspect_name = "dataProcessInstanceProperties"
    name: str
    type: str
    created: AuditStamp
    custom_properties: dict[str, str]
    external_url: str | None = None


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
    message_id: str | None = None  # keeps a start and an end apart when they have the same time
    result: RunResult | None = None
    duration_millis: int | None = None
