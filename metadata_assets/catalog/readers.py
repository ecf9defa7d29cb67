"""From an aspect's JSON to its facts.

These records declare only what the catalog uses, and require almost nothing: the log holds
whatever any connector ever wrote.
"""

from contextlib import suppress
from itertools import product

import msgspec

from metadata_assets.catalog.facts import (
    Column,
    Facts,
    column_name,
    group_column_links,
    split_field_urn,
)
from metadata_assets.model.urns import components, simple_urn

MALFORMED = (msgspec.DecodeError, RecursionError)

# dagster-dbt makes no asset of these, and they often share a model's name.
_NOT_ASSETS = ("exposure.", "metric.", "saved_query.", "semantic_model.")


class _Record(msgspec.Struct, rename="camel", gc=False):
    pass


class _Aspect(_Record):
    def facts(self, urn: str) -> Facts:
        raise NotImplementedError


class _Reference(_Record):
    """An element of any list of associations. Each kind of list has its own name for the URN."""

    urn: str | None = None
    tag: str | None = None
    owner: str | None = None
    dataset: str | None = None
    destination_urn: str | None = None
    string: str | None = None


_References = list[_Reference | str] | None


def _urns(*lists: _References) -> tuple[str, ...]:
    found = [
        item
        if isinstance(item, str)
        else item.urn
        or item.tag
        or item.owner
        or item.dataset
        or item.destination_urn
        or item.string
        for items in lists
        if items
        for item in items
    ]
    return tuple(filter(None, found))


class _Status(_Aspect):
    removed: bool = False

    def facts(self, urn: str) -> Facts:
        return Facts(removed=self.removed)


class _SubTypes(_Aspect):
    type_names: list[str] = []

    def facts(self, urn: str) -> Facts:
        return Facts(subtype=next(iter(self.type_names), None))


class _Associations(_Aspect):
    tags: _References = None
    terms: _References = None
    domains: _References = None
    owners: _References = None
    siblings: _References = None

    def facts(self, urn: str) -> Facts:
        labels = _urns(self.tags, self.terms, self.domains)
        return Facts(labels=labels, owners=_urns(self.owners), siblings=_urns(self.siblings))


class _DbtProperties(msgspec.Struct, gc=False):
    dagster_asset_key: str = ""
    dbt_unique_id: str = ""

    def asset_key(self) -> tuple[str, ...]:
        if self.dbt_unique_id.startswith(_NOT_ASSETS):
            return ()
        if self.dagster_asset_key:
            with suppress(*MALFORMED):
                return msgspec.json.decode(self.dagster_asset_key, type=tuple[str, ...])
        # From DataHub's own dbt connector: right unless the model sets a schema or a key.
        return tuple(self.dbt_unique_id.split(".")[2:])


class _Properties(_Aspect):
    name: str | None = None
    title: str | None = None
    display_name: str | None = None
    full_name: str | None = None
    description: str | None = None
    definition: str | None = None
    email: str | None = None
    external_url: str | None = None
    chart_url: str | None = None
    dashboard_url: str | None = None
    custom_properties: _DbtProperties | None = None
    tags: list[str] | None = None
    inputs: _References = None
    input_edges: _References = None
    charts: _References = None
    chart_edges: _References = None
    datasets: _References = None
    dataset_edges: _References = None

    def facts(self, urn: str) -> Facts:
        title = None if self.email else self.title  # a person's title is their job
        return Facts(
            name=self.display_name or self.full_name or self.name or title,
            description=self.description or self.definition,
            url=self.external_url or self.chart_url or self.dashboard_url,
            email=self.email,
            asset_key=self.custom_properties.asset_key() if self.custom_properties else (),
            labels=tuple(simple_urn("tag", tag) for tag in self.tags) if self.tags else (),
            inputs=_urns(
                *(self.inputs, self.input_edges, self.charts, self.chart_edges),
                *(self.datasets, self.dataset_edges),
            ),
        )


class _Field(_Record):
    field_path: str = ""
    native_data_type: str | None = None
    description: str | None = None
    global_tags: _Associations | None = None
    glossary_terms: _Associations | None = None

    def column(self) -> Column:
        tags, terms = self.global_tags, self.glossary_terms
        labels = (_urns(tags.tags) if tags else ()) + (_urns(terms.terms) if terms else ())
        name = column_name(self.field_path)
        return Column(name, self.native_data_type or "", self.description or "", labels)


class _Schema(_Aspect):
    fields: list[_Field]

    def facts(self, urn: str) -> Facts:
        # The members of a union share its name, and come after it.
        columns: dict[str, Column] = {}
        for column in map(_Field.column, self.fields):
            columns.setdefault(column.name, column)
        return Facts(columns=tuple(columns.values()))


class _SchemaEdits(_Aspect):
    editable_schema_field_info: list[_Field] = []

    def facts(self, urn: str) -> Facts:
        return Facts(column_edits=tuple(map(_Field.column, self.editable_schema_field_info)))


class _FineGrained(_Record):
    upstreams: list[str] | None = None
    downstreams: list[str] | None = None


class _Lineage(_Aspect):
    upstreams: _References = None
    input_datasets: _References = None
    input_dataset_edges: _References = None
    input_datajobs: _References = None
    input_datajob_edges: _References = None
    output_datasets: _References = None
    output_dataset_edges: _References = None
    fine_grained_lineages: list[_FineGrained] | None = None

    def facts(self, urn: str) -> Facts:
        return Facts(
            inputs=_urns(
                *(self.upstreams, self.input_datasets, self.input_dataset_edges),
                *(self.input_datajobs, self.input_datajob_edges),
            ),
            outputs=_urns(self.output_datasets, self.output_dataset_edges),
            column_links=group_column_links(
                pair
                for edge in self.fine_grained_lineages or ()
                for pair in product(
                    map(split_field_urn, edge.upstreams or ()),
                    map(split_field_urn, edge.downstreams or ()),
                )
            ),
        )


class _InputField(_Record):
    schema_field_urn: str = ""


class _InputFields(_Aspect):
    fields: list[_InputField] = []

    def facts(self, urn: str) -> Facts:
        used = filter(None, (split_field_urn(field.schema_field_urn) for field in self.fields))
        return Facts(column_links=group_column_links((field, (urn, field[1])) for field in used))


class _Subject(_Record):
    entity: str | None = None
    dataset: str | None = None
    type: str | None = None
    native_type: str | None = None


class _Assertion(_Aspect):
    description: str | None = None
    custom_properties: _DbtProperties | None = None
    custom_assertion: _Subject | None = None
    dataset_assertion: _Subject | None = None
    field_assertion: _Subject | None = None
    freshness_assertion: _Subject | None = None
    schema_assertion: _Subject | None = None
    sql_assertion: _Subject | None = None
    volume_assertion: _Subject | None = None

    def facts(self, urn: str) -> Facts:
        subjects = (part for part in msgspec.structs.astuple(self) if isinstance(part, _Subject))
        subject = next(subjects, _Subject())
        dbt_id = self.custom_properties.dbt_unique_id.split(".") if self.custom_properties else []
        dbt_name = dbt_id[2] if len(dbt_id) > 2 and dbt_id[0] == "test" else None
        name = dbt_name or self.description or subject.native_type or subject.type
        return Facts(name=name or components(urn)[0], tested=subject.entity or subject.dataset)


class _Result(_Record):
    type: str


class _AssertionRun(_Aspect):
    timestamp_millis: int
    result: _Result

    def facts(self, urn: str) -> Facts:
        return Facts(verdict=(self.timestamp_millis, self.result.type))


_ASPECTS_BY_RECORD = {
    _Status: "status",
    _SubTypes: "subTypes",
    _Associations: "domains globalTags glossaryTerms ownership siblings",
    _Properties: """
        chartInfo containerProperties corpGroupInfo corpUserInfo dashboardInfo dataFlowInfo
        dataJobInfo dataProductProperties datasetProperties domainProperties glossaryTermInfo
        mlFeatureTableProperties mlModelProperties notebookInfo tagProperties
        editableChartProperties editableContainerProperties editableDashboardProperties
        editableDataFlowProperties editableDataJobProperties editableDatasetProperties
        """,
    _Schema: "schemaMetadata",
    _SchemaEdits: "editableSchemaMetadata",
    _Lineage: "dataJobInputOutput upstreamLineage",
    _InputFields: "inputFields",
    _Assertion: "assertionInfo",
    _AssertionRun: "assertionRunEvent",
}
_DECODERS = {
    aspect: msgspec.json.Decoder(record).decode
    for record, aspects in _ASPECTS_BY_RECORD.items()
    for aspect in aspects.split()
}
READ_ASPECTS = frozenset(_DECODERS)


def read_facts(urn: str, aspect: str, value: str | None) -> Facts | None:
    """None if the value is not what an aspect of that name should be."""
    try:
        record: _Aspect = _DECODERS[aspect](value or "")
    except MALFORMED:
        return None
    return record.facts(urn)
