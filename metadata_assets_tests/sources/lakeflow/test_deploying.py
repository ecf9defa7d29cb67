"""Planning and applying."""

import pytest

from metadata_assets.common.errors import IngestError
from metadata_assets.common.report import Report
from metadata_assets.sources.lakeflow.config import LakeflowConfig
from metadata_assets.sources.lakeflow.deploying import Deployer
from metadata_assets_tests.servers.http_double import Disconnect, Reply
from metadata_assets_tests.sources.lakeflow.samples import (
    bundle,
    from_foreign_catalog,
    gateway,
    pipeline,
    save,
    table,
    through_gateway,
)

STAGING = {"catalog_name": "stage", "schema_name": "cdc"}
EU = {"row_filter": "region = 'EU'"}
LINKED = bundle(erp=through_gateway("${resources.pipelines.gw.id}"), gw=gateway())


class Deployment:
    def __init__(self, folder, workspace):
        self._folder, self._workspace = folder, workspace

    def plan(self, document, **options):
        config = LakeflowConfig(
            path=save(self._folder, document), **self._workspace.config, **options
        )
        self.deployer = Deployer(config, Report())
        return self.deployer.plan()

    def apply(self, document, **options):
        changes = self.plan(document, **options)
        assert not any(change.refusals for change in changes)
        done = [line.partition(":")[0] for line in self.deployer.apply(changes)]
        assert not any(change.differences for change in self.plan(document, **options))
        return done

    def refusals(self, document):
        return " ".join(text for change in self.plan(document) for text in change.refusals)


@pytest.fixture
def deployment(tmp_path, workspace):
    return Deployment(tmp_path, workspace)


def test_a_gateway_is_created_first_and_linked(deployment, workspace):
    assert deployment.apply(LINKED) == ["Created gateway", "Created erp"]

    definition = workspace.named("erp").spec["ingestion_definition"]
    assert definition["ingestion_gateway_id"] == workspace.named("gateway").id
    assert deployment.apply(LINKED) == []


def test_one_file_of_a_bundle_deploys_only_the_gateway_that_it_needs(tmp_path, workspace):
    save(tmp_path, {"include": ["resources/*.yml"]}, "databricks.yml")
    save(tmp_path, bundle(gw=gateway(), spare=gateway() | {"name": "spare"}), "resources/gw.yml")
    ours = bundle(erp=through_gateway("${resources.pipelines.gw.id}"))
    config = LakeflowConfig(path=save(tmp_path, ours, "resources/erp.yml"), **workspace.config)

    assert [change.name for change in Deployer(config, Report()).plan()] == ["gateway", "erp"]


def test_an_interrupted_apply_is_finished_by_the_next(deployment, workspace):
    workspace.fault = lambda request: Reply({}, 500) if b"objects" in request.body else None
    with pytest.raises(IngestError, match="HTTP 500"):
        deployment.apply(LINKED)
    workspace.fault = lambda request: None

    assert deployment.apply(LINKED) == ["Created erp"]


def test_a_plan_lists_each_difference_and_writes_nothing(deployment, workspace):
    workspace.add_pipeline(
        pipeline(table("A"), table("B"), table("C", table_configuration={"primary_keys": ["id"]}))
    )
    changed = table("A", table_configuration={"scd_type": "SCD_TYPE_2"})

    (change,) = deployment.plan(pipeline(table("D"), table("C"), changed) | {"schema": "new"})

    objects = "ingestion_definition.objects"
    assert change.differences == [
        '~ schema: "raw" -> "new"',
        f'+ {objects}[main.raw.a].table.table_configuration.scd_type: "SCD_TYPE_2"',
        f"- {objects}[main.raw.b] (Databricks stops replicating it, and may drop the table)",
        f'- {objects}[main.raw.c].table.table_configuration.primary_keys: ["id"]',
        f"+ {objects}[main.raw.d]",
    ]
    assert not workspace.writes


def test_defaults_that_the_workspace_filled_in_are_no_difference(deployment, workspace):
    filled = pipeline(table(destination_table="orders"), connector_type="QUERY_BASED")
    workspace.add_pipeline(filled | {"clusters": [{"label": "default", "num_workers": 1}]})
    written = pipeline(connector_type=None, source_type="ORACLE") | {"continuous": False}

    assert deployment.apply(written | {"clusters": [{"num_workers": 1}]}) == []


def test_a_plan_hides_values_that_may_be_secret(deployment, workspace):
    def with_secret(secret):
        kafka = {"kafka_options": {"client_config": {"sasl.jaas.config": secret}}}
        entry = table(connector_options=kafka, future_setting=secret)
        clusters = [{"spark_env_vars": {"A": secret}}]
        return pipeline(entry) | {"configuration": {"jdbc": secret}, "clusters": clusters}

    workspace.add_pipeline(with_secret("old-s3cr3t"))

    (change,) = deployment.plan(with_secret("new-s3cr3t"))

    assert len(change.differences) == 4
    assert "s3cr3t" not in str(change.differences)


def test_apply_keeps_what_it_does_not_know(deployment, workspace):
    def settings(configuration, **keys):
        return table(table_configuration=configuration, **keys)

    live = workspace.add_pipeline(
        pipeline(settings({"primary_keys": ["id"], "later": 1}, later=2), {"view": {}}, later=3)
        | {"later": 4, "run_as": {"user_name": "robot"}, "configuration": {"theirs": "a"}}
        | {"schema": None, "target": "raw"}
    )
    other = workspace.add_pipeline(pipeline(name="not_in_the_file"))
    written = pipeline(settings({"scd_type": "scd_type_9"}), sooner=5)

    assert deployment.apply(written | {"configuration": {"ours": 1}}) == ["Updated erp"]

    kept = settings({"scd_type": "SCD_TYPE_9", "later": 1}, later=2)
    assert live.spec == pipeline(kept, {"view": {}}, later=3, sooner=5, source_type="SQLSERVER") | {
        "id": live.id,
        "later": 4,
        "configuration": {"theirs": "a", "ours": "1"},
    }
    assert live.beside_spec == {"run_as": {"user_name": "robot"}}
    assert [request.method for request in workspace.writes] == ["PUT"]
    assert other.id in workspace.pipelines


@pytest.mark.parametrize(
    ("live", "written", "what"),
    [
        (pipeline(), from_foreign_catalog(), "ingest_from_uc_foreign_catalog"),
        (from_foreign_catalog(), pipeline(), "ingest_from_uc_foreign_catalog"),
        (pipeline(), pipeline(data_staging_options=STAGING), "data_staging_options.catalog_name"),
        (
            pipeline(data_staging_options=STAGING),
            pipeline(data_staging_options=STAGING | {"schema_name": "other"}),
            "data_staging_options.schema_name",
        ),
        (pipeline(), pipeline(table(table_configuration=EU)), "row_filter of main.raw.orders"),
        (pipeline(table_configuration=EU), pipeline(), "row_filter of main.raw.orders"),
        (gateway(), gateway(connection_name="other"), "gateway_definition.connection_name"),
        (gateway(), gateway(gateway_storage_catalog="x"), "gateway_storage_catalog"),
        (gateway(), gateway(gateway_storage_schema="x"), "gateway_storage_schema"),
    ],
)
def test_immutable_fields_are_refused(deployment, workspace, live, written, what):
    workspace.add_pipeline(live)

    assert f"{what} cannot change once deployed" in deployment.refusals(written)


def test_a_new_table_may_have_a_row_filter(deployment, workspace):
    workspace.add_pipeline(pipeline())

    assert deployment.apply(pipeline(table(), table("New", table_configuration=EU)))


def test_a_move_to_combined_cdc_needs_staging_options(deployment, workspace):
    gateway_id = workspace.add_pipeline(gateway()).id
    workspace.add_pipeline(through_gateway(gateway_id, connector_type="CDC"))
    query_based = pipeline(data_staging_options=STAGING, connector_type=None)

    assert "data_staging_options: a move from a gateway" in deployment.refusals(pipeline())
    assert "connector_type: a move from a gateway" in deployment.refusals(query_based)
    assert deployment.apply(pipeline(data_staging_options=STAGING)) == ["Updated erp"]
    assert "ingestion_gateway_id" not in workspace.named("erp").spec["ingestion_definition"]
    assert deployment.apply(through_gateway(gateway_id)) == ["Updated erp"]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (pipeline(table(), {}), "objects[1]: must hold exactly one"),
        (pipeline() | {"budget_policy_id": "${var.policy}"}, "Set policy under"),
        (pipeline(name="${var.name}"), "Set name under"),
        (pipeline(netsuite_jar_path="/a.jar"), "only a NetSuite connection"),
        (pipeline(name="notebooks"), "has no ingestion_definition"),
        (pipeline(name="twin"), "2 pipelines are called twin"),
        ([pipeline(), pipeline()], "is taken twice"),
    ],
)
def test_what_cannot_be_deployed_as_written_is_refused(deployment, workspace, written, message):
    for name in ("notebooks", "twin", "twin"):
        workspace.add_pipeline({"name": name})

    assert message in deployment.refusals(written)


def test_a_concurrent_edit_is_left_alone(deployment, workspace):
    live = workspace.add_pipeline(pipeline())
    changes = deployment.plan(pipeline(table("Ours")))
    workspace.edit(live, pipeline(table("Theirs")))

    with pytest.raises(IngestError, match="erp was edited after the plan was made"):
        list(deployment.deployer.apply(changes))

    assert live.spec["ingestion_definition"]["objects"] == [table("Theirs")]


def test_a_write_whose_reply_was_lost_is_no_conflict(deployment, workspace):
    workspace.add_pipeline(pipeline())

    def lose_the_first_reply(request):
        if request.method == "PUT" and len(workspace.writes) == 1:
            workspace.respond(request)
            raise Disconnect

    workspace.fault = lose_the_first_reply

    assert deployment.apply(pipeline(table("New"))) == ["Updated erp"]


def test_a_development_target_deploys_under_the_users_prefix(deployment, workspace):
    production = workspace.add_pipeline(pipeline(table("Live")))
    root = bundle(erp=pipeline()) | {"targets": {"dev": {"mode": "development"}}}

    assert deployment.apply(root) == ["Created [dev data_team] erp"]
    assert production.spec["ingestion_definition"]["objects"] == [table("Live")]


def test_an_id_in_the_file_allows_a_rename(deployment, workspace):
    live = workspace.add_pipeline(pipeline())

    assert deployment.apply(pipeline(name="renamed") | {"id": live.id}) == ["Updated renamed"]
