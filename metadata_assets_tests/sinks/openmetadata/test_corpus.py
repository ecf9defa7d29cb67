"""Real projects publish whole, and OpenMetadata's own models accept what we send."""

import json
import re
import subprocess

import pytest

from metadata_assets.pipeline.verification import verify
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers.support import CORPUS, corpus, tool
from metadata_assets_tests.sinks.openmetadata import support
from metadata_assets_tests.sinks.openmetadata.support import assert_settles
from metadata_assets_tests.sources.dbt.parity import unpack
from metadata_assets_tests.sources.pulsar import support as pulsar_support

PROJECTS = sorted(folder.name for folder in CORPUS.glob("dbt/*/"))

# Under metadata.generated.schema, by the path that takes each.
MODELS = {
    "services/databaseServices": "api.services.createDatabaseService:CreateDatabaseServiceRequest",
    "services/messagingServices": (
        "api.services.createMessagingService:CreateMessagingServiceRequest"
    ),
    "services/pipelineServices": "api.services.createPipelineService:CreatePipelineServiceRequest",
    "databases": "api.data.createDatabase:CreateDatabaseRequest",
    "databaseSchemas": "api.data.createDatabaseSchema:CreateDatabaseSchemaRequest",
    "tables": "api.data.createTable:CreateTableRequest",
    "tables/*/dataModel": "entity.data.table:DataModel",
    "topics": "api.data.createTopic:CreateTopicRequest",
    "pipelines": "api.data.createPipeline:CreatePipelineRequest",
    "pipelines/*/status": "entity.data.pipeline:PipelineStatus",
    "lineage": "api.lineage.addLineage:AddLineageRequest",
    "classifications": "api.classification.createClassification:CreateClassificationRequest",
    "tags": "api.classification.createTag:CreateTagRequest",
    "glossaries": "api.data.createGlossary:CreateGlossaryRequest",
    "glossaryTerms": "api.data.createGlossaryTerm:CreateGlossaryTermRequest",
    "domains": "api.domains.createDomain:CreateDomainRequest",
    "users": "api.teams.createUser:CreateUserRequest",
    "teams": "api.teams.createTeam:CreateTeamRequest",
    "dataQuality/testDefinitions": "api.tests.createTestDefinition:CreateTestDefinitionRequest",
    "dataQuality/testCases": "api.tests.createTestCase:CreateTestCaseRequest",
    f"{support.CASES}/testCaseResults/*": "api.tests.createTestCaseResult:CreateTestCaseResult",
}
# Runs in OpenMetadata's environment.
VALIDATE = """
import json, pkgutil, sys
for model, body in json.load(sys.stdin):
    pkgutil.resolve_name("metadata.generated.schema." + model).model_validate(body)
"""


@pytest.mark.slow
@pytest.mark.parametrize("name", PROJECTS)
def test_a_dbt_project_enriches_its_warehouse(name, tmp_path, openmetadata):
    unpack(name, tmp_path)
    support.add_warehouse(openmetadata, tmp_path)
    document = support.workflow(openmetadata.url, support.local_files(tmp_path))

    assert_settles(support.save_workflow(tmp_path, document), openmetadata)

    assert all("dataModel" in table for table in openmetadata.all("tables").values())
    assert openmetadata.edges()


def test_the_showcase_migrates(tmp_path, openmetadata):
    config = {"path": str(corpus("datahub/showcase-ecommerce"))}

    run = assert_settles(write_recipe(tmp_path, "file", config, openmetadata.sink()), openmetadata)

    assert verify(run.pipeline).matches
    # 14 in Snowflake, which their 13 dbt twins join, 12 in PostgreSQL and 12 on S3.
    assert len(openmetadata.all("tables")) == 38
    assert len(openmetadata.all("pipelines")) == 23
    assert "dataModel" in openmetadata.table(
        'snowflake."b2fd91.order_entry_db".analytics.order_history'
    )


@pytest.mark.slow
def test_openmetadatas_models_accept_every_kind_of_payload(tmp_path, openmetadata, pulsar):
    python = tool("openmetadata/bin/python")
    pulsar.create("orders", json.loads(corpus("avro/interop.avsc").read_bytes()))
    unpack("ordersmart-snowflake-v12", tmp_path)
    support.add_warehouse(openmetadata, tmp_path)
    document = support.workflow(openmetadata.url, support.local_files(tmp_path))
    recipes = [
        support.save_workflow(tmp_path, document),
        pulsar_support.recipe(tmp_path, pulsar, openmetadata.sink()),
    ]
    for number, pattern in enumerate(["showcase-ecommerce", "connectors/fivetran*"]):
        config = {"path": str(next(corpus("datahub").glob(pattern)))}
        recipes.append(write_recipe(tmp_path, "file", config, openmetadata.sink(), f"r{number}"))
    for recipe in recipes:
        assert not sync(recipe).set_aside

    payloads = []
    for write in openmetadata.writes:
        path = write.path.removeprefix("/api/v1/")
        path = re.sub(r"[^/]+(?=/(dataModel|status)$)|(?<=Results/).+", "*", path)
        if write.method != "PATCH":
            bodies = write.json() if path.endswith("/bulk") else [write.json()]
            payloads += [(MODELS[path.removesuffix("/bulk")], body) for body in bodies]
    assert {model for model, _ in payloads} == set(MODELS.values())
    # A patch has no model, so what it led to is validated.
    payloads += [("entity.data.table:Table", t) for t in openmetadata.all("tables").values()]

    finished = subprocess.run(
        [python, "-c", VALIDATE],
        input=json.dumps(payloads),
        text=True,
        capture_output=True,
        check=False,
    )
    assert finished.returncode == 0, finished.stderr[-3000:]
