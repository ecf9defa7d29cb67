"""dbt's tests as test cases with results."""

import pytest

from metadata_assets_tests.sinks.openmetadata.support import CASES, fqn
from metadata_assets_tests.sources.dbt.samples import check, model, results, source

RAW = model("raw", columns=["id", "amount"])


@pytest.mark.parametrize(
    ("status", "shown"),
    [("pass", "Success"), ("fail", "Failed"), ("error", "Failed"), ("warn", "Aborted")],
)
def test_a_result_has_the_status_that_openmetadata_gives_it(project, openmetadata, status, shown):
    project.add_tables("raw")
    test = check("accepted_values", RAW, arguments={"values": ["a"]})

    project.publish(RAW, test, results=results((test, status), message="Got 3"))

    ((name, case),) = openmetadata.all(CASES).items()
    assert name == f"{fqn('raw')}.id.accepted_values_raw_id"
    assert case["parameterValues"] == [{"name": "accepted_values", "value": 'values: ["a"]'}]
    (result,) = openmetadata.results(name)
    assert result["testCaseStatus"] == shown
    assert result.get("result") == (None if status == "pass" else "Got 3")


def test_a_test_whose_arguments_change_keeps_its_case_and_history(project, openmetadata):
    project.add_tables("raw")
    for day in (1, 2):
        test = check("accepted_values", RAW, arguments={"values": [day]}, unique_id=f"test.{day}")
        project.publish(RAW, test, results=results((test, "pass"), at=f"2025-03-0{day}T00:00:00Z"))

    ((name, case),) = openmetadata.all(CASES).items()
    assert case["parameterValues"][0]["value"] == "values: [2]"
    assert len(openmetadata.results(name)) == 2


def test_freshness_is_a_test_of_the_source(project, openmetadata):
    project.add_tables("raw")
    raw = source("raw", freshness={"warn_after": {"count": 2, "period": "hour"}})
    (project.folder / "sources.json").write_bytes(results((raw, "error"), kind="sources"))

    project.publish(raw)

    name = f"{fqn('raw')}.raw_freshness"
    parameters = openmetadata.all(CASES)[name]["parameterValues"]
    assert parameters == [{"name": "warn_after", "value": "2 hour"}]
    assert [result["testCaseStatus"] for result in openmetadata.results(name)] == ["Failed"]
