from hypothesis import given
from hypothesis import strategies as st

from metadata_assets.model import urns

names = st.text(st.sampled_from("ab,().: é␟/"), min_size=1)


def test_a_guid_equals_datahubs():
    key = {"platform": "hive", "schema": "s", "database": "db", "instance": "i"}
    assert urns.guid(key) == "5fbadaa38d3bf79ba387594bcc9a06e1"


def test_only_reserved_characters_are_escaped():
    expected = "urn:li:dataset:(urn:li:dataPlatform:hive,i.a %28b%2C é%29 5%,DEV)"
    assert urns.dataset_urn("hive", "a (b, é) 5%", "DEV", "i") == expected


@given(names, names)
def test_any_name_comes_back_out_of_its_urn(name, column):
    dataset = urns.dataset_urn("hive", name)
    assert urns.dataset_key(dataset) == ("hive", name, "PROD")
    assert urns.components(urns.field_urn(dataset, column)) == [dataset, urns.escape(column)]


def test_text_that_is_no_urn_has_no_type():
    assert urns.entity_type("dataset:x") == ""
    assert urns.dataset_key("urn:li:tag:x") is None
