import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from metadata_assets.sinks.datahub.urn_rules import is_doubtful, unusual_urns, urn_problem
from metadata_assets_tests.pipeline.fakes import urn
from metadata_assets_tests.servers.datahub_double_rules import is_valid_urn

names = st.builds(str.__mul__, st.text("a(), ~*%é␟:", max_size=5), st.sampled_from([1, 1, 45]))
shapes = [urn("{}"), "urn:li:tag:{}", f"urn:li:schemaField:({urn('t')},{{}})", "urn:li:custom:{}"]
urns = st.builds(str.format, st.sampled_from(shapes), names)


@settings(max_examples=500)
@given(urns)
def test_no_urn_is_dropped_unnoticed_or_refused_needlessly(text):
    if urn_problem(text):
        assert not is_valid_urn(text, strict=True)
    elif not is_doubtful(text):
        assert is_valid_urn(text, strict=True)
    if not unusual_urns(pa.array([text])):
        assert is_valid_urn(text, strict=True)


def test_the_length_limit_counts_encoded_bytes_and_spares_columns():
    longest = "urn:li:tag:" + "a" * (512 - len("urn%3Ali%3Atag%3A"))
    assert urn_problem(longest) is None
    assert "512" in urn_problem(longest[:-1] + "~")
    assert urn_problem(f"urn:li:schemaField:({urn('t')},{'a' * 600})") is None
