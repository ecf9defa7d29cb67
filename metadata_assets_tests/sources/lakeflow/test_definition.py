"""Every field and rule of the ingestion definition."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metadata_assets_tests.sources.lakeflow.samples import (
    bundle,
    from_foreign_catalog,
    gateway,
    pipeline,
    read_file,
    report,
    schema,
    table,
    through_gateway,
)

STAGING = {"catalog_name": "stage", "schema_name": "cdc"}
SOURCES = "connection_name, ingestion_gateway_id, ingest_from_uc_foreign_catalog"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"connection_name": None}, f": needs exactly one of {SOURCES}, but has none"),
        ({"ingestion_gateway_id": "g"}, "has connection_name and ingestion_gateway_id"),
        ({"ingest_from_uc_foreign_catalog": True}, "and ingest_from_uc_foreign_catalog."),
        (
            {"connection_name": None, "ingestion_gateway_id": "g", "connector_type": "QUERY_BASED"},
            ": a gateway means CDC",
        ),
        ({"objects": None}, ".objects: is required"),
        ({"objects": []}, ".objects: is required"),
        ({"objects": {"table": {}}}, ".objects: Input should be a valid list"),
        ({"data_staging_options": {"catalog_name": "c"}}, "options.schema_name: is required"),
        ({"data_staging_options": {"schema_name": "s"}}, "options.catalog_name: is required"),
        ({"full_refresh_window": {"time_zone_id": "UTC"}}, "window.start_hour: is required"),
        ({"full_refresh_window": {"start_hour": 24}}, "window.start_hour: Input should be less"),
        ({"full_refresh_window": {"start_hour": -1}}, "window.start_hour: Input should be great"),
        ({"netsuite_jar_path": "/Volumes/a.jar"}, ".netsuite_jar_path: only a NetSuite"),
        ({"source_configurations": ["x"]}, ".source_configurations[0]: should be a section"),
        (
            {"table_configuration": {"include_columns": ["a"], "exclude_columns": ["b"]}},
            ".table_configuration: include_columns and exclude_columns exclude each other",
        ),
        (
            {"table_configuration": {"clustering_columns": ["a"], "enable_auto_clustering": True}},
            "clustering_columns and enable_auto_clustering exclude each other",
        ),
        (
            {"table_configuration": {"auto_full_refresh_policy": {"min_interval_hours": 1}}},
            ".table_configuration.auto_full_refresh_policy.enabled: is required",
        ),
    ],
)
def test_a_wrong_definition_is_set_aside_with_the_path_to_its_key(tmp_path, keys, message):
    read = read_file(tmp_path, [pipeline(**keys), pipeline(name="sound")])

    assert "pipeline.json: [0].ingestion_definition" in read.problems
    assert message in read.problems
    assert list(read.flows) == ["sound"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({}, ": must hold exactly one of schema, table and report"),
        (table() | schema(), ": must hold exactly one of schema, table and report"),
        ("orders", ": should be a section"),
        (table(destination_catalog=None), ".table.destination_catalog: is required"),
        (schema(destination_schema=""), ".schema.destination_schema: is required"),
        (table("N/A"), ".table: names no table"),
        (report(source_url=None), ".report.source_url: is required"),
        (report(source_url="http://["), ".report.source_url: is not a URL"),
        (report(destination_table=None), ".report.destination_table: is required"),
        (table("KEPT"), ": objects[0] already writes main.raw.kept"),
        (
            table(table_configuration={"primary_keys": [["id"]]}),
            ".table.table_configuration.primary_keys[0]: Input should be a valid string",
        ),
        (
            table(connector_options={"jira_options": {}, "kafka_options": {}}),
            ".table.connector_options: holds jira_options and kafka_options",
        ),
    ],
)
def test_a_wrong_object_costs_only_itself(tmp_path, entry, message):
    read = read_file(tmp_path, pipeline(table("Kept"), entry))

    assert f"ingestion_definition.objects[1]{message}" in read.problems
    assert list(read.jobs) == ["kept"]


@pytest.mark.parametrize(
    ("document", "platform", "expected"),
    [
        (pipeline(connector_type=None), "mssql", ("QUERY_BASED", None)),
        (pipeline(connector_type=None), "salesforce", (None, None)),
        (pipeline(connector_type="cdc"), "mssql", ("CDC", "combined")),
        (pipeline(ingest_from_uc_foreign_catalog=False), "mssql", ("CDC", "combined")),
        (through_gateway("erp"), "mssql", ("CDC", "gateway")),
        (from_foreign_catalog(), "mysql", ("QUERY_BASED", None)),
    ],
)
def test_connector_type_defaults(tmp_path, document, platform, expected):
    flow = read_file(tmp_path, document, connections={"erp": {"platform": platform}}).flow

    assert (flow.get("connector_type"), flow.get("cdc_mode")) == expected


def test_a_query_based_table_without_a_cursor_is_warned_of(tmp_path):
    cursor = {"query_based_connector_config": {"cursor_columns": ["at"]}}
    document = pipeline(table("A"), table("B", table_configuration=cursor), connector_type=None)

    assert read_file(tmp_path, document).warnings.endswith("cursor_columns: erp: Erp.dbo.A")


def test_staging_defaults_to_the_pipelines_own_schema(tmp_path):
    legacy = pipeline() | {"schema": None, "target": "old"}
    given = pipeline(data_staging_options=STAGING | {"volume_name": "v"})

    staged = [
        [flow.get(f"staging_{part}") for part in ("catalog", "schema", "volume")]
        for flow in (read_file(tmp_path, d).flow for d in (pipeline(), legacy, given))
    ]

    assert staged == [["main", "raw", None], ["main", "old", None], ["stage", "cdc", "v"]]


def test_the_refresh_window_defaults_to_every_day_in_utc(tmp_path):
    flow = read_file(tmp_path, pipeline(full_refresh_window={"start_hour": "0"})).flow

    assert (flow["full_refresh_start_hour"], flow["full_refresh_time_zone"]) == ("0", "UTC")
    assert flow["full_refresh_days"].count("DAY") == 7


def test_source_configurations_are_published_and_tell_the_platform(tmp_path):
    slot = {"slot_config": {"slot_name": "s", "publication_name": "p"}}
    sources = [{"catalog": {"source_catalog": "Erp", "postgres": slot}}]

    read = read_file(tmp_path, pipeline(source_configurations=sources), connections={})

    assert (read.flow["Erp.slot_name"], read.flow["Erp.publication_name"]) == ("s", "p")
    assert read.sources == ["postgres:Erp.dbo.Orders"]


def test_a_netsuite_jar_needs_a_connection_that_may_be_netsuite(tmp_path):
    jar = {"netsuite_jar_path": "/Volumes/a.jar"}

    flow = read_file(tmp_path, pipeline(connector_type=None, **jar), connections={}).flow

    assert (flow["source_platform"], flow["netsuite_jar_path"]) == ("netsuite", "/Volumes/a.jar")
    for other in (through_gateway("g", **jar), from_foreign_catalog(**jar)):
        assert "only a NetSuite" in read_file(tmp_path, other, connections={}).problems


def test_a_faulty_gateway_is_reported_and_still_names_its_connection(tmp_path):
    linked = through_gateway("${resources.pipelines.gw.id}")

    read = read_file(tmp_path, bundle(gw=gateway(gateway_storage_schema=None), erp=linked))

    assert "gw.gateway_definition.gateway_storage_schema: is required" in read.warnings
    assert read.sources == ["mssql:Erp.dbo.Orders"]


def test_source_type_in_a_file_is_ignored(tmp_path):
    plain = read_file(tmp_path, pipeline(), connections={})
    claimed = read_file(tmp_path, pipeline(source_type="ORACLE"), connections={})

    assert claimed.proposals == plain.proposals
    assert claimed.sources == ["external:erp.Erp.dbo.Orders"]
    assert "set connections.erp.platform (source_type, which is ignored" in claimed.warnings


def test_a_table_overrides_its_schema_which_overrides_the_pipeline(tmp_path):
    document = pipeline(
        schema(table_configuration={"scd_type": "SCD_TYPE_2", "sequence_by": ["seq"]}),
        table("Own", table_configuration={"scd_type": "APPEND_ONLY", "include_columns": ["a"]}),
        table("Elsewhere", source_schema="hr", table_configuration={"primary_keys": []}),
        report(table_configuration={"primary_keys": ["worker"]}),
        table_configuration={"primary_keys": ["id"], "exclude_columns": ["ssn"]},
    )
    keys = ("scd_type", "sequence_by", "primary_keys", "include_columns", "exclude_columns")

    jobs = read_file(tmp_path, document).jobs

    assert {name: [job.get(key) for key in keys] for name, job in jobs.items()} == {
        "*": ["SCD_TYPE_2", "seq", "id", None, "ssn"],
        "own": ["APPEND_ONLY", "seq", "id", "a", None],
        "elsewhere": ["SCD_TYPE_1", None, "id", None, "ssn"],
        "heads": ["SCD_TYPE_1", None, "worker", None, "ssn"],
    }


def test_every_table_setting_becomes_a_property(tmp_path):
    configuration = {
        "primary_keys": ["id", "line"],
        "row_filter": "region = 'EU'",
        "query_based_connector_config": {
            "cursor_columns": ["updated_at"],
            "deletion_condition": "deleted",
            "hard_deletion_sync_min_interval_in_seconds": "3600",
        },
        "auto_full_refresh_policy": {"enabled": True},
        "clustering_columns": "day",
        "table_properties": {"delta.enableTypeWidening": True},
        "source_metadata_column": "_meta",
        "salesforce_include_formula_fields": False,
    }

    read = read_file(tmp_path, pipeline(table(table_configuration=configuration)))

    assert not read.warnings
    assert read.jobs["orders"] == {
        "source": "Erp.dbo.Orders",
        "destination": "main.raw.orders",
        "object_type": "table",
        "scd_type": "SCD_TYPE_1",
        "primary_keys": "id, line",
        "sequence_by": "updated_at",
        "row_filter": "region = 'EU'",
        "cursor_columns": "updated_at",
        "deletion_condition": "deleted",
        "hard_deletion_sync_min_interval_in_seconds": "3600",
        "auto_full_refresh": "true",
        "auto_full_refresh_min_interval_hours": "24",
        "clustering_columns": "day",
        "table_properties.delta.enableTypeWidening": "true",
        "source_metadata_column": "_meta",
        "salesforce_include_formula_fields": "false",
    }


def test_unknown_keys_and_enum_values_are_reported_and_kept(tmp_path):
    document = pipeline(
        table(table_configuration={"scd_type": "SCD_TYPE_9"}, destinaton_table="x"),
        full_refresh_window={"start_hour": 1, "days_of_week": ["FUNDAY"]},
        connector_type="STREAMING",
        turbo=True,
    )

    read = read_file(tmp_path, document | {"colour": "red", "edition": "PRO"})

    assert not read.problems
    assert read.jobs["orders"]["scd_type"] == "SCD_TYPE_9"
    assert (read.flow["connector_type"], read.flow["full_refresh_days"]) == ("STREAMING", "FUNDAY")
    for place in (
        "pipeline.json: colour",
        "ingestion_definition.turbo",
        "ingestion_definition.connector_type: STREAMING",
        "full_refresh_window.days_of_week: FUNDAY",
        "objects[0].table.destinaton_table (did you mean destination_table?)",
        "objects[0].table.table_configuration.scd_type: SCD_TYPE_9",
    ):
        assert place in read.warnings
    assert "edition" not in read.warnings


def test_settings_that_can_hold_secrets_are_never_published(tmp_path):
    hidden = {"anything": "s3cr3t"}
    kafka = {"topics": ["t"], "client_config": hidden}
    document = pipeline(
        table("A", connector_options={"kafka_options": kafka}, future="s3cr3t"),
        table("B", connector_options={"api_source_connector_options": {"options": hidden}}),
        table("C", connector_options={"sharepoint_options": {"url": "https://x/?sig=s3cr3t"}}),
        table("D", table_configuration={"query_based_connector_config": hidden}),
        table("E", connector_options={"kafka_options": {"client_config": "s3cr3t"}}),
        report(
            source_url="https://me:s3cr3t@wd.example.com/r?token=s3cr3t",
            table_configuration={"workday_report_parameters": {"parameters": hidden}},
        ),
        source_configurations=[{"api_source_connector_config": {"configs": hidden}}],
    )

    read = read_file(tmp_path, document | {"configuration": hidden})

    assert len(read.jobs) == 5
    assert "s3cr3t" not in f"{read.proposals} {read.warnings} {read.problems}"


def _paths(value, path=()):
    items = enumerate(value) if isinstance(value, list) else getattr(value, "items", tuple)()
    for key, item in items:
        yield (*path, key)
        yield from _paths(item, (*path, key))


def _sample():
    kafka = {"kafka_options": {"topics": ["t"]}}
    configured = table(table_configuration={"include_columns": ["a"]}, connector_options=kafka)
    return pipeline(configured, schema(), report(), full_refresh_window={"start_hour": 1})


JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.sampled_from(["", "${var.x}", "http://[", "é,("]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["$case", "table", "spec", "x"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(st.sampled_from(list(_paths(_sample()))), JUNK)
def test_any_value_in_any_place_gives_lineage_or_a_message(tmp_path_factory, path, junk):
    document = node = _sample()
    for step in path[:-1]:
        node = node[step]
    node[path[-1]] = junk

    read = read_file(tmp_path_factory.getbasetemp(), document)

    assert read.jobs or read.problems
