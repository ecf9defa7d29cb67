import gzip
import json

import pytest

from metadata_assets.pipeline.planning import poll
from metadata_assets_tests.running import sync, write_recipe
from metadata_assets_tests.servers.http_double import HttpDouble, Reply
from metadata_assets_tests.servers.support import corpus

URN = "urn:li:dataset:(urn:li:dataPlatform:hive,café.销售,PROD)"


def record(aspect, value, change_type="UPSERT"):
    return {
        "entityUrn": URN,
        "changeType": change_type,
        "aspectName": aspect,
        "aspect": {"json": value},
    }


def tag_patch(operation):
    return record("globalTags", [{"op": operation, "path": "/tags/urn:li:tag:a"}], "PATCH")


@pytest.fixture
def ingest(tmp_path):
    def ingest(content, **options):
        text = content if isinstance(content, bytes) else json.dumps(content).encode()
        (tmp_path / "in.json").write_bytes(text)
        return sync(write_recipe(tmp_path, "file", {"path": "in.json", **options}))

    return ingest


def test_the_whole_corpus_is_read_and_a_rerun_logs_nothing(tmp_path):
    pattern = corpus("datahub") / "*" / "*.json.gz"
    recipe = write_recipe(tmp_path, "file", {"path": str(pattern)})
    first = sync(recipe)
    assert (first.problems, first.set_aside) == ("", [])

    expected = {}
    for file in sorted(corpus("datahub").glob("*/*.json.gz")):
        for item in json.loads(gzip.decompress(file.read_bytes())):
            if item.get("changeType") == "UPSERT":
                aspect = item["aspect"]
                value = aspect["json"] if "json" in aspect else json.loads(aspect["value"])
                expected.setdefault((item["entityUrn"], item["aspectName"]), []).append(value)
    logged = {(p.urn, p.aspect): p for p in first.current() if p.change_type == "UPSERT"}
    assert expected.keys() <= logged.keys()
    single = [key for key in expected if key[1] in ("queryProperties", "documentInfo")]
    assert len(single) > 100
    assert all(json.loads(logged[key].value) == expected[key][-1] for key in single)
    assert sync(recipe).logged == 0


def test_a_snapshot_becomes_pegasus_aspects(ingest):
    avro = "com.linkedin.pegasus2avro"
    field = {"type": {"type": {f"{avro}.schema.StringType": {}}}, "description": None}
    cost = {"fieldDiscriminator": "costCode", "costCode": "c", "costId": None}
    aspects = [
        {f"{avro}.schema.SchemaMetadata": {"fields": [field], "hash": ""}},
        {f"{avro}.ml.metadata.MLModelProperties": {}},
        {f"{avro}.ml.metadata.Metrics": {}},
        {f"{avro}.common.Cost": {"costType": "ORG_COST_TYPE", "cost": cost}},
    ]
    synced = ingest([{"proposedSnapshot": {"Snapshot": {"urn": URN, "aspects": aspects}}}])
    assert {p.aspect: json.loads(p.value) for p in synced.current()} == {
        "schemaMetadata": {
            "fields": [{"type": {"type": {"com.linkedin.schema.StringType": {}}}}],
            "hash": "",
        },
        "mlModelProperties": {},
        "mlModelMetrics": {},
        "cost": {"costType": "ORG_COST_TYPE", "cost": {"costCode": "c"}},
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encoding_indentation_and_gzip_make_no_difference(ingest, encoding):
    records = [record("custom", {"text": "naïve", "empty": {}})]
    text = json.dumps(records, ensure_ascii=False)
    assert ingest(text.encode()).logged == 1
    pretty = json.dumps(records, indent=4, ensure_ascii=False).replace("\n", "\r\n")
    for content in (pretty.encode(encoding), gzip.compress(pretty.encode(encoding))):
        again = ingest(content)
        assert (again.problems, again.readings[0].rows_read, again.logged) == ("", 1, 0)


def test_one_bad_record_costs_one_record(ingest):
    broken = {**record("x", {}), "aspect": {"value": "{oops"}}
    synced = ingest([record("a", {}), broken, 7, record("b", {})])
    assert [p.aspect for p in synced.current()] == ["a", "b"]
    assert sorted(row.locator[-8:] for row in synced.set_aside) == ["record 2", "record 3"]
    assert ingest([record("a", {}), record("b", {})]).set_aside == []


@pytest.mark.parametrize("content", [b"", b'[{"entityUrn": "urn', b"\x1f\x8b\x08", b"[" * 100_000])
def test_a_truncated_file_changes_nothing(ingest, content):
    ingest([record("a", {})])
    synced = ingest(content, stateful_ingestion={"enabled": True})
    assert "in.json: not a whole JSON list" in synced.problems
    assert [p.aspect for p in synced.current()] == ["a"]


def test_only_the_last_of_several_values_is_logged(ingest):
    records = [record("a", {"n": 1}), record("a", {"n": 2})]
    assert [p.value for p in ingest(records).current()] == ['{"n":2}']
    assert ingest(records).logged == 0


def test_a_patch_applied_twice_is_kept_twice(ingest):
    patches = [tag_patch("add"), tag_patch("remove"), tag_patch("add")]
    assert [json.loads(p.value)[0]["op"] for p in ingest(patches).current()] == [
        "add",
        "remove",
        "add",
    ]
    assert ingest(patches).logged == 0


def test_a_patch_is_applied_again_after_its_base_changes(ingest):
    ingest([record("globalTags", {"tags": []}), tag_patch("add")])
    changed = [record("globalTags", {"tags": [{"tag": "urn:li:tag:b"}]}), tag_patch("add")]
    assert [p.change_type for p in ingest(changed).current()] == ["UPSERT", "PATCH"]
    assert ingest(changed).logged == 0


def test_the_poll_notices_an_edit(ingest, tmp_path):
    pipeline = ingest([record("a", {})]).pipeline
    stream = pipeline.streams["aspects"]
    assert not poll(pipeline, stream, {}).changed
    (tmp_path / "in.json").write_text("[]")
    assert poll(pipeline, stream, {}).changed


def test_a_url_is_downloaded(tmp_path):
    with HttpDouble() as server:
        server.respond = lambda request: Reply([record("a", {})])
        synced = sync(write_recipe(tmp_path, "file", {"path": f"{server.url}/in.json"}))
    assert [p.urn for p in synced.current()] == [URN]


def test_a_missing_file_is_named(tmp_path):
    synced = sync(write_recipe(tmp_path, "file", {"path": "absent.json"}))
    assert synced.problems.startswith("absent.json: no .json file there")
