"""The aspects that have a counterpart in OpenMetadata, as far as this sink reads them."""

from typing import Any

from metadata_assets.model.aspects import (
    Aspect,
    Domains,
    FineGrainedLineage,
    GlobalTags,
    GlossaryTerms,
    Ownership,
    Record,
    SchemaField,
    Status,
    SubTypes,
    UpstreamLineage,
    ViewProperties,
)


class Properties(Aspect):
    aspect_name = "datasetProperties"
    name: str | None = None
    description: str | None = None
    external_url: str | None = None
    custom_properties: dict[str, str] = {}


class FlowInfo(Properties):
    aspect_name = "dataFlowInfo"


class JobInfo(Properties):
    aspect_name = "dataJobInfo"


class EditedProperties(Properties):
    aspect_name = "editableDatasetProperties"


class EditedFlow(Properties):
    aspect_name = "editableDataFlowProperties"


class EditedJob(Properties):
    aspect_name = "editableDataJobProperties"


class Definition(Aspect):
    name: str | None = None
    description: str | None = None
    definition: str | None = None


class TagInfo(Definition):
    aspect_name = "tagProperties"


class TermInfo(Definition):
    aspect_name = "glossaryTermInfo"


class DomainInfo(Definition):
    aspect_name = "domainProperties"


class UserInfo(Aspect):
    aspect_name = "corpUserInfo"
    display_name: str | None = None
    email: str | None = None


class GroupInfo(UserInfo):
    aspect_name = "corpGroupInfo"


class Schema(Aspect):
    aspect_name = "schemaMetadata"
    fields: list[SchemaField] = []
    platform_schema: dict[str, dict[str, Any]] = {}


class EditedField(Record):
    field_path: str
    description: str | None = None
    global_tags: GlobalTags | None = None
    glossary_terms: GlossaryTerms | None = None


class EditedSchema(Aspect):
    aspect_name = "editableSchemaMetadata"
    editable_schema_field_info: list[EditedField] = []


class Siblings(Aspect):
    aspect_name = "siblings"
    siblings: list[str] = []


class Edge(Record):
    destination_urn: str


def _either(plain: list[str], edges: list[Edge]) -> list[str]:
    return list(dict.fromkeys([*plain, *(edge.destination_urn for edge in edges)]))


class JobLineage(Aspect):
    aspect_name = "dataJobInputOutput"
    input_datasets: list[str] = []
    output_datasets: list[str] = []
    input_datajobs: list[str] = []
    input_dataset_edges: list[Edge] = []
    output_dataset_edges: list[Edge] = []
    input_datajob_edges: list[Edge] = []
    fine_grained_lineages: list[FineGrainedLineage] | None = None

    @property
    def inputs(self) -> list[str]:
        return _either(self.input_datasets, self.input_dataset_edges)

    @property
    def outputs(self) -> list[str]:
        return _either(self.output_datasets, self.output_dataset_edges)

    @property
    def earlier_jobs(self) -> list[str]:
        return _either(self.input_datajobs, self.input_datajob_edges)


class DashboardInfo(Aspect):
    aspect_name = "dashboardInfo"
    datasets: list[str] = []
    dataset_edges: list[Edge] = []
    custom_properties: dict[str, str] = {}

    @property
    def inputs(self) -> list[str]:
        return _either(self.datasets, self.dataset_edges)


class Check(Record):
    """Both DataHub's older `datasetAssertion` and its `customAssertion`."""

    dataset: str | None = None
    entity: str | None = None
    field: str | None = None
    fields: list[str] = []
    native_type: str | None = None
    native_parameters: dict[str, str] = {}


class AssertionInfo(Aspect):
    aspect_name = "assertionInfo"
    description: str | None = None
    custom_properties: dict[str, str] = {}
    dataset_assertion: Check | None = None
    custom_assertion: Check | None = None

    @property
    def check(self) -> Check:
        return self.custom_assertion or self.dataset_assertion or Check()

    @property
    def dataset(self) -> str | None:
        return self.check.entity or self.check.dataset


class AssertionNote(Aspect):
    aspect_name = "assertionNote"
    content: str = ""


class Outcome(Record):
    type: str
    native_results: dict[str, str] = {}


class AssertionRun(Aspect):
    aspect_name = "assertionRunEvent"
    timestamp_millis: int
    result: Outcome | None = None


class RunParent(Aspect):
    aspect_name = "dataProcessInstanceRelationships"
    parent_template: str | None = None


class RunEvent(Aspect):
    aspect_name = "dataProcessInstanceRunEvent"
    timestamp_millis: int
    result: Outcome | None = None


_ANNOTATIONS = (Status, GlobalTags, GlossaryTerms, Ownership)

SHAPES: dict[str, tuple[type[Aspect], ...]] = {
    "dataset": (
        *_ANNOTATIONS,
        Domains,
        Properties,
        EditedProperties,
        Schema,
        EditedSchema,
        SubTypes,
        ViewProperties,
        Siblings,
        UpstreamLineage,
    ),
    "dataFlow": (*_ANNOTATIONS, Domains, FlowInfo, EditedFlow),
    "dataJob": (*_ANNOTATIONS, JobInfo, EditedJob, JobLineage),
    "dashboard": (Status, DashboardInfo),
    "assertion": (*_ANNOTATIONS, AssertionInfo, AssertionNote, AssertionRun),
    "dataProcessInstance": (RunParent, RunEvent),
    "tag": (TagInfo,),
    "glossaryTerm": (TermInfo,),
    "domain": (DomainInfo,),
    "corpuser": (UserInfo,),
    "corpGroup": (GroupInfo,),
}
