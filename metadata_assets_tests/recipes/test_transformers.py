import json
import subprocess
from datetime import timedelta
from pathlib import Path
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import metadata_assets.examples
from metadata_assets.common.errors import RecipeError
from metadata_assets.pipeline.checking import check
from metadata_assets.pipeline.extraction import ReadChoices, extract
from metadata_assets.pipeline.planning import find_need, plan
from metadata_assets.pipeline.verification import verify
from metadata_assets.recipes.loading import load_recipe
from metadata_assets.recipes.transformers.chain import Chain
from metadata_assets.recipes.transformers.config import SimpleTags
from metadata_assets_tests.running import open_pipeline, sync, write_recipe
from metadata_assets_tests.servers.aspect_table import START, AspectTable
from metadata_assets_tests.servers.http_double import Reply
from metadata_assets_tests.servers.support import tool

MANIFEST = (
    Path(metadata_assets.examples.__file__).parent / "recipes/dbt_shop/artifacts/manifest.json"
)
ORDERS, USERS = (f"urn:li:dataset:(urn:li:dataPlatform:hive,{n},PROD)" for n in ("orders", "users"))
CHART, FOLDER = "urn:li:chart:(looker,1)", "urn:li:container:abc"
ANA, TEAM = "urn:li:corpuser:ana", "urn:li:corpGroup:team"
UUID = "ec428203-ce86-4db3-985d-5a8ee6df32ba"
PRESENT = {"removed": False}
STAMP = {"time": 5, "actor": ANA}


def step(name, **config):
    return {"type": name, "config": config}


def tagging(*names, **options):
    return [step("simple_add_dataset_tags", tag_urns=[f"urn:li:tag:{n}" for n in names], **options)]


def tags(*names):
    return {"tags": [{"tag": f"urn:li:tag:{name}"} for name in names]}


def tags_in(datahub, urn):
    held = datahub.aspects.get((urn, "globalTags"), tags())
    return sorted(item["tag"].removeprefix("urn:li:tag:") for item in held["tags"])


def values(synced):
    return {(row.urn, row.aspect): json.loads(row.value) for row in synced.current()}


def write_file(folder, *rows):
    records = [
        {
            "entityType": urn.split(":")[2],
            "entityUrn": urn,
            "changeType": "PATCH" if isinstance(value, list) else "UPSERT",
            "aspectName": aspect,
            "aspect": {"json": value},
        }
        for urn, aspect, value in rows
    ]
    (folder / "in.json").write_text(json.dumps(records))
    return {"path": str(folder / "in.json")}


def schema(**fields):
    kind = {"type": {"type": {"com.linkedin.schema.StringType": {}}}, "nativeDataType": "text"}
    flags = {"nullable": False, "recursive": False, "isPartOfKey": False}
    return {
        "schemaName": "s",
        "platform": "urn:li:dataPlatform:hive",
        "version": 0,
        "hash": "",
        "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
        "fields": [{"fieldPath": path, **kind, **flags, **more} for path, more in fields.items()],
    }


EVERY_KIND = [
    step("simple_remove_dataset_ownership"),
    *tagging("gold", "old"),
    step(
        "pattern_add_dataset_tags",
        tag_pattern={"rules": {".*ord": ["urn:li:tag:first"], ".*": ["urn:li:tag:rest"]}},
    ),
    step("simple_add_dataset_terms", term_urns=["urn:li:glossaryTerm:a"], replace_existing=True),
    step(
        "pattern_add_dataset_terms",
        term_pattern={
            "first_match_only": False,
            "rules": {".*users": ["urn:li:glossaryTerm:b"], ".*PROD": ["urn:li:glossaryTerm:c"]},
        },
    ),
    step("extract_dataset_tags", extract_tags_from="urn", extract_tags_regex="r(d.)"),
    step("pattern_add_dataset_schema_tags", tag_pattern={"rules": {".*mail": ["urn:li:tag:pii"]}}),
    step(
        "pattern_add_dataset_schema_terms",
        term_pattern={"rules": {"id$": ["urn:li:glossaryTerm:key"]}},
    ),
    step("simple_add_dataset_ownership", owner_urns=[ANA], ownership_type="producer"),
    step("simple_add_ownership", owner_urns=[TEAM], entity_types=["container", "chart"]),
    step(
        "pattern_add_dataset_ownership",
        owner_pattern={"rules": {".*users": [TEAM], "users": [ANA]}},
        ownership_type="urn:li:ownershipType:steward",
    ),
    step("simple_add_dataset_domain", domains=["urn:li:domain:sales", "hr", "R&D"]),
    step("pattern_add_domain", domain_pattern={"rules": {"urn:li:chart": ["urn:li:domain:bi"]}}),
    step("simple_add_dataset_properties", properties={"tier": "1", "team": "new"}),
]


def meaning(records):
    """Without order, stamps and the empty lists that DataHub writes where no rule matches."""
    return {
        (record["entityUrn"], record["aspectName"], field): item
        for record in records
        for field, item in plain(record["aspect"]["json"]).items()
        if item
    }


def plain(value):
    if isinstance(value, dict):
        stamps = {"auditStamp", "created", "lastModified"}
        return {key: plain(value[key]) for key in sorted(value.keys() - stamps)}
    return sorted(map(plain, value), key=str) if isinstance(value, list) else value


@pytest.fixture
def domains(datahub):
    """The double, with the two calls by which DataHub's own client finds a domain."""
    names = {"urn:li:domain:hr": "People", "urn:li:domain:7": "R&D"}
    names |= {"urn:li:domain:8": "Twin", "urn:li:domain:9": "Twin"}

    def look_up(request):
        if request.param("action") == "search":
            [[wanted]] = (one["values"] for one in request.json()["filter"]["or"][0]["and"])
            hits = [{"entity": urn} for urn, name in names.items() if name == wanted]
            return Reply({"value": {"numEntities": len(hits), "entities": hits}})
        if name := names.get(unquote(request.path).removeprefix("/aspects/")):
            return Reply({"aspect": {"com.linkedin.domain.DomainProperties": {"name": name}}})
        return None

    datahub.fault = look_up
    return datahub


@pytest.mark.slow
def test_the_results_are_those_of_datahub_ingest(tmp_path, domains):
    source = write_file(
        tmp_path,
        *((urn, "status", PRESENT) for urn in (ORDERS, USERS, CHART, FOLDER)),
        (ORDERS, "globalTags", tags("old", "kept")),
        (
            ORDERS,
            "glossaryTerms",
            {"terms": [{"urn": "urn:li:glossaryTerm:z"}], "auditStamp": STAMP},
        ),
        (ORDERS, "ownership", {"owners": [{"owner": ANA, "type": "DATAOWNER"}]}),
        (ORDERS, "domains", {"domains": ["urn:li:domain:old"]}),
        (ORDERS, "schemaMetadata", schema(id={}, paid={}, email={"globalTags": tags("old")})),
        (ORDERS, "datasetProperties", {"name": "O", "customProperties": {"team": "x", "k": "v"}}),
    )
    recipes = {
        name: write_recipe(
            tmp_path,
            "file",
            source,
            ("file", {"filename": str(tmp_path / f"{name}.json")}),
            name,
            transformers=EVERY_KIND,
            datahub_api={"server": domains.url},
        )
        for name in ("ours", "theirs")
    }
    peer = [tool("datahub/bin/datahub"), "ingest", "--no-default-report", "-c", recipes["theirs"]]
    subprocess.run(peer, check=True, capture_output=True)
    assert sync(recipes["ours"]).problems == ""
    ours, theirs = (meaning(json.loads((tmp_path / f"{n}.json").read_text())) for n in recipes)
    assert ours == {key: value for key, value in theirs.items() if key[1] != "browsePathsV2"}
    assert ours[FOLDER, "ownership", "owners"] == [{"owner": TEAM, "type": "DATAOWNER"}]
    assert {"urn:li:domain:7", "urn:li:domain:hr"} < set(ours[USERS, "domains", "domains"])


@pytest.mark.parametrize(
    ("name", "problem"),
    [("Sales", "does not exist. Create it"), ("Twin", "urn:li:domain:8, urn:li:domain:9")],
)
def test_a_domain_that_is_not_found_stops_the_run(tmp_path, domains, mirror, name, problem):
    def recipe(*names):
        steps = [step("simple_add_dataset_domain", domains=list(names))]
        return write_recipe(tmp_path, *mirror, domains.sink, transformers=steps)

    assert problem in check(open_pipeline(recipe(name)))[0].error
    assert problem in sync(recipe(name)).problems
    assert (USERS, "domains") not in domains.aspects
    assert sync(recipe("R&D", UUID)).problems == ""
    assert domains.aspects[USERS, "domains"] == {
        "domains": ["urn:li:domain:7", f"urn:li:domain:{UUID}"]
    }


@pytest.fixture(params=["file", "datahub"])
def mirror(request, tmp_path):
    """A source in which `orders` has a tag, and `users` has none."""
    rows = [
        (ORDERS, "status", PRESENT),
        (USERS, "status", PRESENT),
        (ORDERS, "globalTags", tags("real")),
    ]
    removal = {"stateful_ingestion": {"enabled": True, "remove_stale_metadata": True}}
    if request.param == "file":
        return "file", write_file(tmp_path, *rows) | removal
    table = AspectTable(tmp_path / "old.db")
    for row in rows:
        table.write(*row)
    return "datahub", table.config(reconcile_interval_hours=0, **removal)


def test_an_edit_takes_effect_and_what_was_added_goes_away(tmp_path, datahub, mirror):
    for names in (["a"], ["b"], []):
        steps = tagging(*names) if names else []
        recipe = write_recipe(tmp_path, *mirror, datahub.sink, transformers=steps)
        first, second = sync(recipe), sync(recipe)
        assert (tags_in(datahub, ORDERS), tags_in(datahub, USERS)) == ([*names, "real"], names)
        assert (first.problems, second.logged) == ("", 0)
        assert "Deleted" not in first.warnings + second.warnings
        assert verify(second.pipeline).matches
    assert datahub.exists("urn:li:tag:a")
    assert ("urn:li:tag:a", "status") not in values(second)


def test_dbt_keeps_peoples_tags_and_leaves_warehouse_tables_alone(tmp_path, datahub):
    def run(steps):
        config = {"manifest_path": str(MANIFEST), "target_platform": "postgres"}
        config |= {"include_column_lineage": False, "infer_dbt_schemas": False}
        return sync(write_recipe(tmp_path, "dbt", config, datahub.sink, transformers=steps))

    properties = step("simple_add_dataset_properties", properties={"tier": "1"})
    first = run([*tagging("a", semantics="PATCH"), properties])
    datasets = {urn for urn, _ in values(first) if urn.startswith("urn:li:dataset:")}
    models = {urn for urn in datasets if "dataPlatform:dbt," in urn}
    assert {urn for urn in datasets if "a" in tags_in(datahub, urn)} == models != datasets
    assert {urn for urn, aspect in values(first) if aspect == "datasetProperties"} == models
    assert first.logged == len(first.current())

    edited = min(models)
    datahub.put(edited, "globalTags", tags("a", "human"))
    last = run([])
    assert not any("a" in tags_in(datahub, urn) for urn in models)
    assert tags_in(datahub, edited) == ["human"]
    assert "tier" not in values(last)[edited, "datasetProperties"]["customProperties"]


def test_a_tag_on_fields_comes_and_goes_with_its_transformer(tmp_path, datahub):
    def tagged(steps):
        config = {"manifest_path": str(MANIFEST), "target_platform": "postgres"}
        config |= {"include_column_lineage": False, "infer_dbt_schemas": False}
        recipe = write_recipe(tmp_path, "dbt", config, datahub.sink, transformers=steps)
        assert (sync(recipe).problems, sync(recipe).logged) == ("", 0)
        schemas = [value for key, value in datahub.aspects.items() if key[1] == "schemaMetadata"]
        return {f["fieldPath"] for s in schemas for f in s["fields"] if "tag:key" in str(f)}

    rules = {"rules": {"order_id": "urn:li:tag:key"}}
    adding = step("pattern_add_dataset_schema_tags", tag_pattern=rules, semantics="PATCH")
    assert tagged([adding]) == {"order_id"}
    assert tagged([]) == set()


def test_a_topic_loses_an_added_property_with_its_transformer(tmp_path, pulsar):
    pulsar.create("persistent://shop/sales/orders")

    def properties(steps):
        config = {"web_service_url": pulsar.url}
        synced = sync(write_recipe(tmp_path, "pulsar", config, transformers=steps))
        assert find_need(synced.pipeline, {}).stream is None
        (value,) = (value for key, value in values(synced).items() if key[1] == "datasetProperties")
        return value["customProperties"]

    assert properties([step("simple_add_dataset_properties", properties={"a": 1})])["a"] == "1"
    assert "a" not in properties([])


@pytest.fixture
def table(tmp_path):
    table = AspectTable(tmp_path / "old.db")
    table.write(ORDERS, "status", PRESENT)
    return table


def test_nothing_is_added_while_a_window_is_unread(tmp_path, table, monkeypatch):
    monkeypatch.setattr("metadata_assets.sources.datahub.table_windows.SMALLEST_WINDOW", 1)
    table.write(USERS, "status", PRESENT, at=START + timedelta(days=200))
    table.write(ORDERS, "globalTags", tags("real"), at=START + timedelta(days=400))
    recipe = write_recipe(tmp_path, "datahub", table.config(), transformers=tagging("a"))
    pipeline = open_pipeline(recipe)
    stream = pipeline.streams["aspects"]
    keys = plan(pipeline, stream).keys
    assert len(keys) == 3
    for key in keys:
        extract(pipeline, stream, ReadChoices(keys=[key]))
    logged = [row for batch in pipeline.log().scan() for row in batch.to_pylist()]
    of_orders = [r["value"] for r in logged if (r["urn"], r["aspect"]) == (ORDERS, "globalTags")]
    assert list(map(json.loads, of_orders)) == [tags("real", "a")]
    assert (USERS, "globalTags") in {(row["urn"], row["aspect"]) for row in logged}


def test_later_runs_neither_replace_a_real_value_nor_take_it_for_ours(tmp_path, table):
    def run(steps):
        return values(sync(write_recipe(tmp_path, "datahub", table.config(), transformers=steps)))

    assert run(tagging("a"))[ORDERS, "globalTags"] == tags("a")
    table.write(ORDERS, "globalTags", tags("a"))
    table.write(USERS, "globalTags", tags("real"))
    run(tagging("a"))
    table.write(USERS, "status", PRESENT)
    assert run(tagging("a"))[USERS, "globalTags"] == tags("real", "a")
    assert run([])[ORDERS, "globalTags"] == tags("a")


def test_a_value_that_was_not_read_is_not_replaced(tmp_path, table):
    table.write(ORDERS, "globalTags", '{"tags": [cut')
    table.write(ORDERS, "domains", {"domains": ["urn:li:domain:real"]})
    steps = [*tagging("a"), step("simple_add_domain", domains="urn:li:domain:new")]
    config = table.config(exclude_aspects=["domains"])
    synced = sync(write_recipe(tmp_path, "datahub", config, transformers=steps))
    assert [row.aspect for row in synced.current() if row.urn == ORDERS] == ["status"]
    assert "so not added: domains" in synced.warnings


def test_a_patch_and_a_malformed_value_pass_unchanged_with_a_warning(tmp_path):
    patch = [{"op": "add", "path": "/tags/urn:li:tag:p", "value": {"tag": "urn:li:tag:p"}}]
    rows = [(ORDERS, "globalTags", patch), (USERS, "globalTags", {"tags": [7]})]
    source = write_file(tmp_path, (ORDERS, "status", PRESENT), *rows)
    synced = sync(write_recipe(tmp_path, "file", source, transformers=tagging("a")))
    held = [(r.urn, r.aspect, json.loads(r.value)) for r in synced.current()]
    assert [row for row in held if row[1] == "globalTags"] == rows
    assert f"Only patched, so not transformed: globalTags of {ORDERS}" in synced.warnings
    assert f"Malformed, so not transformed: globalTags of {USERS}" in synced.warnings


@pytest.mark.parametrize(
    ("transformer", "message"),
    [
        (step("tags_to_term"), "0.type: 'tags_to_term' is not supported. The types are: simple"),
        (step("simple_add_dataset_tag"), "Did you mean 'simple_add_dataset_tags'?"),
        (step("simple_add_domain", domains=["urn:li:tag:a"]), "'urn:li:tag:a' is no domain"),
        (step("simple_add_dataset_tags", tag_urns=["a"]), "Write its URN: urn:li:tag:ID"),
        (step("extract_dataset_tags", extract_tags_regex="a.*"), "put parentheses round"),
        (step("pattern_add_dataset_tags", tag_pattern={"rules": {"*a": []}}), "not a regular"),
        (step("pattern_add_domain", is_container=True), "is_container: this option is not"),
        (step("simple_add_domain", on_conflict="DO_NOTHING"), "never read the destination"),
        (step("simple_add_ownership", owner_urns=ANA, ownership_type="boss"), "TECHNICAL_OWNER"),
        (*tagging("a", semantics="patch"), "0.config.semantics: PATCH is not supported here"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(tmp_path, transformer, message):
    sink = ("datahub-rest", {"server": "http://127.0.0.1:1"})
    with pytest.raises(RecipeError) as caught:
        load_recipe(write_recipe(tmp_path, "file", {"path": "x"}, sink, transformers=[transformer]))
    assert message in str(caught.value)


def test_a_domain_by_name_needs_a_datahub_to_ask(tmp_path):
    steps = [step("pattern_add_domain", domain_pattern={"rules": {".*": ["Sales"]}})]
    with pytest.raises(RecipeError, match="'Sales' takes a datahub-rest sink or a datahub_api"):
        load_recipe(write_recipe(tmp_path, "file", {"path": "x"}, transformers=steps))


def test_a_recipe_that_reads_only_kafka_takes_none(tmp_path):
    config = {"kafka_connection": {"bootstrap": "127.0.0.1:1"}}
    with pytest.raises(RecipeError, match="reads only Kafka"):
        load_recipe(write_recipe(tmp_path, "datahub", config, transformers=tagging("a")))


NAMES = st.lists(st.text("abcé", min_size=1, max_size=2), unique=True)


@given(held=NAMES, added=NAMES)
def test_adding_keeps_what_was_there_and_twice_is_once(held, added):
    transformer = SimpleTags(tag_urns=[f"urn:li:tag:{name}" for name in added])
    chain = Chain([("simple_add_dataset_tags", transformer)])
    once = chain.apply(ORDERS, "globalTags", json.dumps(tags(*held)))
    assert json.loads(once) == tags(*dict.fromkeys([*held, *added]))
    assert chain.apply(ORDERS, "globalTags", once) == once
