import pytest

from metadata_assets.model.urns import guid
from metadata_assets_tests.sources.dbt.samples import check, dbt_urn, manifest, model, results

USERS = model("users", "select 1 as id", columns=["id"])
CONTRACT = "urn:li:dataContract:" + guid({"entity": dbt_urn("orders")})


def orders(to="ref('users')"):
    foreign_key = {"type": "foreign_key", "to": to, "to_columns": ["id"]}
    columns = [
        {"name": "id", "constraints": [{"type": "primary_key"}, {"type": "not_null"}]},
        {"name": "user_id", "constraints": [foreign_key]},
    ]
    constraints = [{"type": "check", "expression": "id > 0"}]
    return model(
        "orders",
        "select 1 as id, 2 as user_id",
        [USERS],
        columns=columns,
        contract={"enforced": True},
        constraints=constraints,
    )


ORDERS = orders()
TESTS = [
    check("unique", ORDERS),
    check("not_null", ORDERS, config={"where": "id > 5"}),
    check("not_null", ORDERS, column="user_id"),
    check("accepted_values", ORDERS, tags=["contract"]),
    check("relationships", USERS, ORDERS, column="user_id", arguments={"field": "id"}),
]


def kinds(logged, urns):
    return sorted(logged.get(urn, "assertionInfo")["customAssertion"]["nativeType"] for urn in urns)


def test_a_contract_gathers_the_schema_the_constraints_and_the_tests_of_them(ingest, datahub):
    logged = ingest(manifest(USERS, ORDERS, *TESTS), sink=datahub.sink, ingest_contracts=True)

    items = datahub.aspects[CONTRACT, "dataContractProperties"]["dataQuality"]
    assert kinds(logged, [item["assertion"] for item in items]) == [
        "accepted_values_orders_id",
        "dbt_constraint_check",
        "dbt_constraint_foreign_key",
        "dbt_constraint_not_null",
        "dbt_constraint_unique",
        "dbt_contract_schema",
        "relationships_orders_user_id",
        "unique_orders_id",
    ]
    compiled = manifest(USERS, orders('"db"."main"."users"'), *TESTS)
    again = ingest(compiled, sink=datahub.sink, ingest_contracts=True)
    assert again.urns("assertion") == logged.urns("assertion")
    assert not (again.run.problems or again.run.warnings)

    ingest(
        manifest(USERS, ORDERS | {"contract": {}}, *TESTS), sink=datahub.sink, ingest_contracts=True
    )
    assert datahub.aspects[CONTRACT, "status"] == {"removed": True}


@pytest.mark.parametrize(
    ("adapter", "status", "message", "outcomes"),
    [
        ("postgres", "success", "OK", [("SUCCESS", "success")] * 5),
        ("snowflake", "success", "OK", [("SUCCESS", "success")] * 2),
        ("spark", "success", "OK", [("SUCCESS", "success")]),
        (
            "postgres",
            "error",
            "This model has an enforced contract that failed.",
            [("FAILURE", "error")],
        ),
        ("postgres", "error", "permission denied", []),
    ],
)
def test_a_build_proves_only_what_is_enforced(ingest, adapter, status, message, outcomes):
    built = results((ORDERS, status), message=message)

    logged = ingest(
        manifest(USERS, ORDERS, adapter=adapter), results=[built], ingest_contracts=True
    )

    assert logged.outcomes() == outcomes
    assert "Add datahub_api" in logged.run.warnings and not logged.urns("dataContract")


@pytest.mark.parametrize("urn", [CONTRACT, "urn:li:dataContract:made-in-the-ui"])
def test_a_persons_contract_is_replaced_only_on_request(ingest, datahub, urn):
    def run(**options):
        return ingest(manifest(USERS, ORDERS), sink=datahub.sink, ingest_contracts=True, **options)

    if urn == CONTRACT:
        run()
    theirs = {"entity": dbt_urn("orders"), "dataQuality": []}
    datahub.put(urn, "dataContractProperties", theirs)

    assert "has another already" in run().run.warnings
    assert datahub.aspects[urn, "dataContractProperties"] == theirs
    assert not datahub.aspects.get((urn, "status"), {}).get("removed")

    assert run(replace_existing_contracts_with_dbt=True).urns("dataContract") == {urn}
