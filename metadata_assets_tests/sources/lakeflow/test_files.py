"""The three spellings, bundles, and files as people save them."""

import json
import shutil

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from metadata_assets.common.errors import RecipeError
from metadata_assets.pipeline.planning import find_need
from metadata_assets.sources.lakeflow.file_set import fingerprint
from metadata_assets.sources.lakeflow.spelling import to_rest
from metadata_assets_tests.running import open_pipeline, sync, write_recipe
from metadata_assets_tests.sources.lakeflow.samples import (
    MSSQL,
    Read,
    bundle,
    gateway,
    pipeline,
    read_file,
    save,
    table,
    through_gateway,
)

REST = pipeline(
    table(
        table_configuration={
            "include_columns": ["OrderId"],
            "table_properties": {"delta.appendOnly": "true"},
            "query_based_connector_config": {"hard_deletion_sync_min_interval_in_seconds": 60},
        },
        connector_options={"sharepoint_options": {"entity_type": "FILE"}},
    ),
    source_configurations=[
        {"catalog": {"source_catalog": "Erp", "postgres": {"slot_config": {"slot_name": "s"}}}},
        {"google_ads_config": {"manager_account_id": "7"}},
    ],
)

JAVASCRIPT = """{
  "name": "erp", "catalog": "main", "schema": "raw",
  "ingestionDefinition": {
    "source": {"$case": "connectionName", "connectionName": "erp"},
    "connectorType": "CDC",
    "sourceType": "INGESTION_SOURCE_TYPE_UNSPECIFIED",
    "objects": [{"sourceTables": {"$case": "table", "table": {
      "sourceCatalog": "Erp", "sourceSchema": "dbo", "sourceTable": "Orders",
      "destinationCatalog": "main", "destinationSchema": "raw",
      "tableConfiguration": {
        "scdType": "SCD_TYPE_UNSPECIFIED",
        "includeColumns": ["OrderId"],
        "tableProperties": {"delta.appendOnly": "true"},
        "queryBasedConnectorConfig": {"hardDeletionSyncMinIntervalInSeconds": 60}
      },
      "connectorOptions": {"connectorOptions": {
        "$case": "sharepointOptions", "sharepointOptions": {"entityType": "FILE"}
      }}
    }}}],
    "sourceConfigurations": [
      {"catalog": {"sourceCatalog": "Erp", "options": {
        "$case": "postgres", "postgres": {"slotConfig": {"slotName": "s"}}
      }}},
      {"connectorConfig": {
        "$case": "googleAdsConfig", "googleAdsConfig": {"managerAccountId": "7"}
      }}
    ]
  }
}"""

INTO_VARIABLE = pipeline(table(destination_catalog="${var.catalog}"))


def destinations(read):
    return [destination.removeprefix("databricks:") for _, destination in read.edges]


def read_bundle(folder, root, **config):
    save(folder / "bundle", root, "databricks.yml")
    return Read(path=str(folder / "bundle"), connections=MSSQL, **config)


def test_the_three_spellings_give_identical_aspects(tmp_path):
    with_variable = json.loads(json.dumps(REST).replace('"main"', '"${var.catalog}"'))
    (tmp_path / "bundle/resources").mkdir(parents=True)
    (tmp_path / "bundle/resources/erp.yml").write_text(yaml.safe_dump(bundle(key=with_variable)))
    root = {"include": ["resources/*.yml"], "variables": {"catalog": {"default": "main"}}}

    rest = read_file(tmp_path, REST)
    others = read_file(tmp_path, json.loads(JAVASCRIPT)), read_bundle(tmp_path, root)

    assert rest.columns == [("OrderId", "OrderId")]
    assert to_rest(json.loads(JAVASCRIPT)) == REST
    for other in others:
        assert other.proposals == rest.proposals
        assert not other.warnings + other.problems


@given(st.dictionaries(st.text(), st.text()).filter(lambda entries: "$case" not in entries))
def test_keys_inside_maps_stay_as_they_are(entries):
    assert to_rest({"clientConfig": entries}) == {"client_config": entries}


def test_a_get_reply_a_list_and_a_bare_definition_are_read_too(tmp_path):
    expected = read_file(tmp_path, REST).edges

    for document in ({"pipeline_id": "1", "spec": REST}, [REST], REST["ingestion_definition"]):
        assert read_file(tmp_path, document).edges == expected


@pytest.mark.parametrize("suffix", [".json", ".yml"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(tmp_path, suffix, encoding):
    path = tmp_path / f"windows{suffix}"
    text = json.dumps(REST, indent=2) if suffix == ".json" else yaml.safe_dump(REST)
    path.write_text(text, encoding=encoding, newline="\r\n")

    assert Read(path=str(path), connections=MSSQL).proposals == read_file(tmp_path, REST).proposals


def test_stray_spaces_and_the_case_of_keys_and_enums_do_not_matter(tmp_path):
    untidy = pipeline(table(" Orders ", source_catalog=None, Source_Catalog="Erp "), name="erp ")
    untidy["ingestion_definition"] |= {"connection_name": " erp", "connector_type": "cdc "}

    assert read_file(tmp_path, untidy).proposals == read_file(tmp_path, pipeline()).proposals


def test_yes_and_no_are_names_where_a_name_is_wanted(tmp_path):
    columns = {"include_columns": ["No", "On"]}
    copied = pipeline(table(source_schema="NO", table_configuration=columns))
    targets = {"a": {"default": "no"}, "b": {"default": "yes"}}
    text = json.dumps(bundle(erp=copied | {"serverless": "yes"}) | {"targets": targets})
    (tmp_path / "databricks.yml").write_text(text.replace('"', ""))

    read = Read(path=str(tmp_path), connections=MSSQL)

    assert read.edges == [("mssql:Erp.NO.Orders", "databricks:main.raw.orders")]
    assert read.jobs["orders"]["include_columns"] == "No, On"


def test_variables_take_the_clis_order_of_precedence(tmp_path, monkeypatch):
    root = bundle(erp=INTO_VARIABLE) | {"variables": {"catalog": {"default": "declared"}}}
    seen = destinations(read_bundle(tmp_path, root))
    root["targets"] = {"dev": {"default": True, "variables": {"catalog": "target"}}, "prod": None}
    seen += destinations(read_bundle(tmp_path, root))
    overrides = "bundle/.databricks/bundle/dev/variable-overrides.json"
    save(tmp_path, {"catalog": "file"}, overrides)
    seen += destinations(read_bundle(tmp_path, root))
    monkeypatch.setenv("BUNDLE_VAR_catalog", "environment")
    seen += destinations(read_bundle(tmp_path, root))
    seen += destinations(read_bundle(tmp_path, root, variables={"catalog": "recipe"}))

    order = ["declared", "target", "file", "environment", "recipe"]
    assert seen == [f"{catalog}.raw.orders" for catalog in order]


def test_a_target_overrides_settings_and_appends_objects(tmp_path):
    extra = {"ingestion_definition": {"objects": [table("${bundle.target}")]}, "catalog": "other"}
    root = bundle(erp=pipeline()) | {"targets": {"dev": {}, "prod": bundle(erp=extra)}}

    read = read_bundle(tmp_path, root, target="prod")

    assert destinations(read) == ["main.raw.orders", "main.raw.prod"]
    assert read.flow["catalog"] == "other"
    assert "no single default target" in read_bundle(tmp_path, root).problems
    assert "`target` to one of: dev, prod" in read_bundle(tmp_path, root, target="qa").problems


def test_references_reach_gateways_schemas_and_complex_variables(tmp_path):
    save(tmp_path, bundle(gw=gateway(connection_name="${var.db.name}")), "bundle/a/b/gateway.yml")
    entry = table(
        destination_schema="${resources.schemas.s.name}",
        table_configuration="${var.db.tables[0]}",
    )
    root = bundle(erp=through_gateway("${resources.pipelines.gw.id}", entry), plain={"name": "x"})
    root["resources"]["schemas"] = {"s": {"name": "${bundle.name}_raw"}}
    database = {"name": "erp", "tables": [{"primary_keys": ["id"]}]}
    root |= {"bundle": {"name": "shop"}, "include": ["**/gate*.yml"]}
    root["variables"] = {"db": {"type": "complex", "default": database}}

    read = read_bundle(tmp_path, root)

    assert read.edges == [("mssql:Erp.dbo.Orders", "databricks:main.shop_raw.orders")]
    assert (read.flow["gateway_name"], read.jobs["orders"]["primary_keys"]) == ("gateway", "id")
    assert not read.warnings


def test_development_mode_prefixes_the_bundles_own_schemas(tmp_path):
    root = bundle(erp=pipeline(table(destination_schema="${resources.schemas.s.name}")))
    root["resources"]["schemas"] = {"s": {"name": "raw"}}
    root["targets"] = {"dev": {"mode": "development"}}

    known = read_bundle(tmp_path, root, variables={"workspace.current_user.short_name": "me"})

    assert destinations(known) == ["main.dev_me_raw.orders"]
    assert "set workspace.current_user.short_name" in read_bundle(tmp_path, root).warnings


def test_the_output_of_bundle_validate_is_not_prefixed_twice(tmp_path):
    printed = bundle(erp=pipeline(table(destination_schema="${resources.schemas.s.name}")))
    printed["resources"]["schemas"] = {"s": {"name": "dev_me_raw"}}
    printed |= {"bundle": {"target": "dev"}, "presets": {"name_prefix": "[dev me] "}}

    read = read_file(tmp_path, printed | {"include": ["resources/erp.yml"]})

    assert destinations(read) == ["main.dev_me_raw.orders"]


@pytest.mark.parametrize("part", ["resources/erp/orders.yml", "resources/erp"])
def test_part_of_a_bundle_gets_the_whole_bundles_values(tmp_path, part):
    root = {"include": ["resources/**/*.yml"], "variables": {"catalog": {"default": "dev"}}}
    save(
        tmp_path, root | {"targets": {"prod": {"variables": {"catalog": "shop"}}}}, "databricks.yml"
    )
    copied = table(destination_catalog="${var.catalog}")
    ours = through_gateway("${resources.pipelines.gw.id}", copied)
    save(tmp_path, bundle(orders=ours), "resources/erp/orders.yml")
    save(tmp_path, bundle(gw=gateway(), other=pipeline(name="other")), "resources/rest.yml")

    read = Read(path=str(tmp_path / part), connections=MSSQL)

    assert read.edges == [("mssql:Erp.dbo.Orders", "databricks:shop.raw.orders")]
    assert not read.problems + read.warnings
    before = fingerprint(tmp_path / part)
    save(tmp_path, root, "databricks.yml")
    assert fingerprint(tmp_path / part) != before


def test_a_file_that_the_bundle_above_does_not_include_stands_alone(tmp_path):
    save(tmp_path, {"variables": {"catalog": "dev"}}, "databricks.yml")

    read = Read(path=save(tmp_path, bundle(orders=INTO_VARIABLE), "drafts/orders.yml"))

    assert "Set catalog under" in read.problems


def test_a_variable_that_an_error_names_is_not_warned_of_too(tmp_path):
    read = Read(path=save(tmp_path, INTO_VARIABLE | {"catalog": "${var.catalog}"}))

    assert "Set catalog under" in read.problems
    assert not read.warnings


def test_a_name_without_a_value_costs_its_object_and_says_what_to_set(tmp_path):
    document = pipeline(table("Kept"), table(destination_catalog="${var.catalog}"))
    root = bundle(erp=document) | {"variables": {"catalog": {"lookup": {"metastore": "m"}}}}

    read = read_bundle(tmp_path, root)

    assert destinations(read) == ["main.raw.kept"]
    assert read.problems.endswith(
        "resources.pipelines.erp.ingestion_definition.objects[1].table.destination_catalog: "
        "no value for ${var.catalog}. Set catalog under the recipe's `variables`."
    )


@pytest.mark.parametrize(
    ("root", "message"),
    [
        ({"include": ["absent.yml"]}, "include: absent.yml does not exist"),
        ({"include": ["twin.yml"]}, "resources.pipelines.erp is also defined in"),
        ({"variables": {"catalog": "${var.b}", "b": "x${var.catalog}"}}, "go round in a circle"),
        ({"variables": ["catalog"]}, "variables: should be a section"),
        ({"resources": {"pipelines": ["erp"]}}, "databricks.yml: resources.pipelines: should be"),
        (bundle(plain={"name": "notebooks"}), "no pipeline here has an ingestion_definition"),
        (bundle(a=pipeline(), b={"ingestion_definition": None}), "b.ingestion_definition: is"),
        (bundle(a=pipeline(), b={"ingestion_defintion": {}}), "is empty or mistyped"),
        (bundle(a=pipeline(), b=pipeline()), "pipelines.b.name: is the same as"),
        (
            {"variables": {"catalog": "${var.v40}", "v0": "x"}
             | {f"v{n + 1}": f"${{var.v{n}}}" * 2 for n in range(40)}},
            "grows past 1 MiB",
        ),
        (
            {"variables": {"catalog": "${var.v40}", "v0": "x"}
             | {f"v{n + 1}": [f"${{var.v{n}}}"] * 2 for n in range(40)}},
            "expand to more than 5,000,000 values",
        ),
    ],
)  # fmt: skip
def test_a_broken_bundle_says_what_is_wrong(tmp_path, root, message):
    save(tmp_path, bundle(erp=pipeline()), "bundle/twin.yml")

    assert message in read_bundle(tmp_path, bundle(erp=INTO_VARIABLE) | root).problems


def test_one_broken_file_in_a_plain_folder_costs_one_file(tmp_path):
    save(tmp_path, pipeline(), "folder/sound.json")
    (tmp_path / "folder/broken.json").write_text("{")

    read = Read(path=str(tmp_path / "folder"))

    assert "broken.json: cannot be parsed" in read.problems
    assert list(read.flows) == ["erp"]


def test_the_sensor_fires_once_for_each_edit_even_a_bad_one(tmp_path):
    save(tmp_path, {"include": ["*.json"]}, "bundle/databricks.yml")
    included = save(tmp_path, bundle(erp=pipeline()), "bundle/erp.json")
    recipe = write_recipe(tmp_path, "lakeflow", {"path": "bundle"})

    def needs_a_run():
        return find_need(open_pipeline(recipe), {}).stream is not None

    for content in (json.dumps(bundle(erp=pipeline(table("New")))), "{", json.dumps(bundle())):
        assert needs_a_run()
        sync(recipe)
        assert not needs_a_run()
        (tmp_path / included).write_text(content)


def test_a_checkout_can_move(tmp_path):
    save(tmp_path, pipeline(), "here/pipeline.json")
    sync(write_recipe(tmp_path / "here", "lakeflow", {"path": "pipeline.json"}))
    shutil.move(tmp_path / "here", tmp_path / "there")

    synced = sync(tmp_path / "there/recipe.yml")

    assert (synced.problems, synced.logged, synced.readings[0].rows_read > 0) == ("", 0, True)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"env": "DEV"}, "give `path` to read files, or `workspace_url`"),
        ({"workspace_url": "https://x"}, "give either `token`, or both"),
        ({"workspace_url": "https://x", "client_id": "c"}, "give either `token`, or both"),
        ({"workspace_url": "https://x", "token": "t", "target": "a"}, "apply to files"),
        ({"path": "x", "pipeline_assets": True}, "need `workspace_url`"),
    ],
)
def test_options_that_do_not_fit_together_are_refused(tmp_path, config, message):
    with pytest.raises(RecipeError, match=message):
        open_pipeline(write_recipe(tmp_path, "lakeflow", config))


def test_bundles_with_one_file_name_are_different_sources(tmp_path):
    identities = {
        open_pipeline(write_recipe(tmp_path, "lakeflow", {"path": path})).recipe.identity
        for path in ("sales/databricks.yml", "finance/databricks.yml")
    }
    assert identities == {"lakeflow sales/databricks.yml", "lakeflow finance/databricks.yml"}
