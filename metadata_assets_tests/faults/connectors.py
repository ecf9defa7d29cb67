"""Every source and sink against a server, with a marked secret in each credential field.

Each function takes pytest's `request`. A field that cannot be used beside another is filled anyway.
"""

import secrets
from base64 import b64encode
from dataclasses import dataclass, field

import pytest
import trustme

from metadata_assets_tests.servers import databricks_double
from metadata_assets_tests.servers.aspect_table import AspectTable
from metadata_assets_tests.servers.aspect_table_migration import notes
from metadata_assets_tests.servers.datahub_double import DataHubDouble
from metadata_assets_tests.servers.dbt_cloud_double import ACCOUNT, DbtCloudDouble
from metadata_assets_tests.servers.http_double import HttpDouble, Reply
from metadata_assets_tests.servers.kafka import unique
from metadata_assets_tests.servers.kafka_change_log import ChangeLog
from metadata_assets_tests.servers.kafka_schemas import PROPOSAL
from metadata_assets_tests.servers.openmetadata_double import OpenMetadataDouble
from metadata_assets_tests.servers.pulsar_double import IssuerDouble, PulsarDouble
from metadata_assets_tests.servers.schema_registry_double import SchemaRegistryDouble
from metadata_assets_tests.sources.dbt.samples import manifest, model
from metadata_assets_tests.sources.lakeflow.samples import pipeline

MARK = "PLANTED0MARK"  # as short as the least that is masked of a token
MANIFEST = manifest(model("orders"))
PYTEST_MARKS = [
    pytest.mark.usefixtures("no_back_off"),
    pytest.mark.filterwarnings("ignore:The load_credentials_from_dict"),
]


def secret():
    """As long as a real JWT, so that a message that is cut short can end inside it."""
    return MARK + secrets.token_hex(200)


@dataclass
class Connector:
    type: str
    config: dict
    server: HttpDouble | None = None
    top_level: dict = field(default_factory=dict)


class FileServer(HttpDouble):
    """Serves one manifest at any path, and lists it as S3 and Azure would."""

    def respond(self, request):
        name, size = "dbt/manifest.json", len(MANIFEST)
        if request.param("list-type"):
            entry = f"<Key>{name}</Key><ETag>e</ETag><Size>{size}</Size>"
            return self._xml(f"<ListBucketResult><Contents>{entry}</Contents></ListBucketResult>")
        if request.param("comp") == "list":
            facts = f"<Etag>e</Etag><Content-Length>{size}</Content-Length>"
            facts += "<BlobType>BlockBlob</BlobType>"
            blobs = (
                f"<Blobs><Blob><Name>{name}</Name><Properties>{facts}</Properties></Blob></Blobs>"
            )
            return self._xml(f"<EnumerationResults>{blobs}</EnumerationResults>")
        return Reply(MANIFEST, headers={"ETag": "e", "Content-Range": f"bytes 0-{size - 1}/{size}"})

    def _xml(self, text):
        return Reply(text.encode(), headers={"Content-Type": "application/xml"})


def _start(request, server):
    request.addfinalizer(server.__exit__)
    return server.__enter__()


def _datahub_access(server):
    return {"server": server.url, "token": server.token, "extra_headers": {"X-Key": secret()}}


def _kafka_access(request, registry, section):
    return {
        "bootstrap": request.getfixturevalue("kafka_mock").bootstrap,
        "schema_registry_url": registry.api_url,
        "schema_registry_config": {"basic.auth.user.info": f"reader:{secret()}"},
        section: {"sasl.username": "reader", "sasl.password": secret()},
    }


def datahub_database(request):
    server, password = request.getfixturevalue("postgres_server"), secret()
    table, user = AspectTable(server), f"user_{secrets.token_hex(4)}"
    table.load(notes(2))
    table.engine.dispose()
    server.administer(f"CREATE USER {user} PASSWORD '{password}' IN ROLE pg_read_all_data")
    url = table.engine.url.set(username=user, password=password).render_as_string(False)
    connection = {"sqlalchemy_uri": url, "password": secret()}
    return Connector("datahub", {"database_connection": connection})


def datahub_api(request):
    server = _start(request, DataHubDouble(token=secret()))
    server.put("urn:li:tag:old", "tagProperties", {"name": "old"})
    access = {"datahub_api": _datahub_access(server)}
    return Connector("datahub", {"pull_from_datahub_api": True}, server, access)


def datahub_timeseries(request):
    registry = _start(request, SchemaRegistryDouble())
    log = ChangeLog(request.getfixturevalue("kafka_mock"), registry, None)
    log.write(1)
    connection = _kafka_access(request, registry, "consumer_config")
    connection["schema_registry_config"] = {
        "bearer.auth.token": secret(),
        "bearer.auth.client.secret": secret(),
    }
    config = {"kafka_connection": connection, "kafka_topic_name": log.topic}
    return Connector("datahub", config, registry)


def pulsar(request):
    server = _start(request, PulsarDouble())
    server.create("orders")
    return Connector("pulsar", {"web_service_url": server.url, "token": secret()}, server)


def pulsar_oauth(request):
    issuer, connector = _start(request, IssuerDouble()), pulsar(request)
    issuer.CLIENT = "ingest", connector.config.pop("token")
    login = {"issuer_url": issuer.url, "client_id": "ingest", "client_secret": issuer.CLIENT[1]}
    return Connector("pulsar", connector.config | login, issuer)


def lakeflow(request):
    server, token = _start(request, databricks_double.DatabricksDouble()), secret()
    server.tokens.add(token)
    server.connections["erp"] = "SQLSERVER"
    server.add_pipeline(pipeline())
    return Connector("lakeflow", server.config | {"token": token}, server)


def lakeflow_oauth(request):
    connector = lakeflow(request)
    client_secret = connector.config.pop("token")
    patch = request.getfixturevalue("monkeypatch")
    patch.setattr(databricks_double, "CLIENT_SECRET", client_secret)
    connector.config |= {"client_id": databricks_double.CLIENT_ID, "client_secret": client_secret}
    return connector


def dbt_cloud(request):
    server = _start(request, DbtCloudDouble())
    server.token = secret()
    server.add_run({"manifest.json": MANIFEST})
    access = {"access_url": server.url, "token": server.token, "account_id": ACCOUNT}
    return Connector("dbt-cloud", access | {"target_platform": "postgres"}, server)


def dbt_paths(request):
    server = _start(request, FileServer())
    keys = {"aws_secret_access_key": secret(), "aws_session_token": secret()}
    aws = {"aws_access_key_id": "id", "aws_region": "us-east-1", "aws_endpoint_url": server.url}
    hmac = {"hmac_access_id": "id", "hmac_access_secret": secret()}
    config = {
        "manifest_path": "s3://bucket/manifest.json",
        "target_platform": "postgres",
        "aws_connection": aws | keys,
        "gcs_connection": {"credential": hmac, "endpoint_url": server.url},
    }
    return Connector("dbt", config, server)


def _dbt_block(server, kind, **block):
    return Connector("dbt", {"dbtConfigSource": {"dbtConfigType": kind, **block}}, server)


def _dbt_store(server, kind, security, bucket="bucket"):
    where = {"dbtBucketName": bucket, "dbtObjectPrefix": "dbt"}
    return _dbt_block(server, kind, dbtSecurityConfig=security, dbtPrefixConfig=where)


def dbt_cloud_block(request):
    server = dbt_cloud(request).server
    access = {"dbtCloudUrl": server.url, "dbtCloudAuthToken": server.token}
    return _dbt_block(server, "cloud", **access, dbtCloudAccountId=ACCOUNT)


def dbt_http(request):
    server, authority = _start(request, FileServer()), trustme.CA()
    certificate = authority.cert_pem.bytes().decode()
    return _dbt_block(
        server,
        "http",
        dbtManifestHttpPath=f"{server.url}/manifest.json?signature={secret()}",
        dbtHttpHeaders={"Authorization": f"Bearer {secret()}"},
        dbtSSLConfig={
            "caCertificate": certificate,
            "sslCertificate": certificate,
            "sslKey": authority.private_key_pem.bytes().decode(),
        },
    )


def dbt_s3(request):
    server = _start(request, FileServer())
    keys = {"awsAccessKeyId": "id", "awsSecretAccessKey": secret(), "awsSessionToken": secret()}
    return _dbt_store(server, "s3", keys | {"awsRegion": "us-east-1", "endPointURL": server.url})


def dbt_gcs(request):
    server = request.getfixturevalue("gcs")
    bucket, key = server.new_bucket(), server.key_file
    server.put(bucket, "dbt/manifest.json", MANIFEST)
    account = {
        "projectId": key["project_id"],
        "privateKey": key["private_key"],
        "clientEmail": key["client_email"],
        "tokenUri": key["token_uri"],
    }
    return _dbt_store(server, "gcs", {"gcpConfig": account}, bucket)


def dbt_azure(request):
    server, key = _start(request, FileServer()), b64encode(secret().encode()).decode()
    text = f"AccountName=shop;AccountKey={key};BlobEndpoint={server.url}/shop"
    unused = {"tenantId": "tenant", "clientId": "client", "clientSecret": secret()}
    return _dbt_store(server, "azure", {"connectionString": text, **unused})


def datahub_rest(request):
    server = _start(request, DataHubDouble(token=secret()))
    return Connector("datahub-rest", _datahub_access(server), server)


def datahub_kafka(request):
    registry = _start(request, SchemaRegistryDouble())
    topic = request.getfixturevalue("kafka_mock").create_topic(unique("MetadataChangeProposal"))
    registry.register(topic, 16, PROPOSAL)
    config = {
        "connection": _kafka_access(request, registry, "producer_config"),
        "topic_routes": {"MetadataChangeProposal": topic},
        "rest_fallback": datahub_rest(request).config,
    }
    return Connector("datahub-kafka", config, registry)


def openmetadata(request):
    server = _start(request, OpenMetadataDouble())
    server.token = secret()
    return Connector(*server.sink(token=server.token, extra_headers={"X-Key": secret()}), server)


HTTP_SOURCES = [
    *(datahub_api, datahub_timeseries, pulsar, pulsar_oauth, lakeflow, lakeflow_oauth),
    *(dbt_cloud, dbt_cloud_block, dbt_paths, dbt_http, dbt_s3, dbt_gcs, dbt_azure),
]
SOURCES = [datahub_database, *HTTP_SOURCES]
SINKS = [datahub_rest, datahub_kafka, openmetadata]
