from hypothesis import given
from hypothesis import strategies as st

from metadata_assets.model.aspects import FieldType, SchemaField
from metadata_assets.sinks.openmetadata.fields import column_shape, nest, topic_field_shape, walk
from metadata_assets.sinks.openmetadata.names import entity_name
from metadata_assets.sinks.openmetadata.patches import json_patch
from metadata_assets_tests.servers.openmetadata_rules import apply_patch, check_name, prepare_fields
from metadata_assets_tests.servers.openmetadata_store import copy

KEYS = st.sampled_from(["name", "tags", "a/b", "~"])
VALUES = st.recursive(
    st.sampled_from(["x", "y", 1]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)
NATIVE_TYPES = st.text() | st.from_regex(
    r"(varchar|binary|decimal|array|struct)(\(\d{1,12}(, ?\d{1,2})?\)|<\w+>)?", fullmatch=True
)


@given(st.dictionaries(KEYS, VALUES), st.dictionaries(KEYS, VALUES))
def test_a_patch_leads_from_one_document_to_the_other(old, new):
    patched = copy(old)
    apply_patch(patched, copy(list(json_patch(old, new))))
    assert patched == new


@given(st.text(':>"\n\tab.', max_size=300))
def test_any_text_becomes_a_name_that_the_server_takes(text):
    check_name(entity_name(text))


@given(NATIVE_TYPES, st.sampled_from(["Array", "Record", "Number", "Null", "Union", "Fixed"]))
def test_any_type_becomes_one_that_the_server_takes(native, general):
    field = SchemaField("a", FieldType.named(general), native)
    prepare_fields(nest({"a": column_shape(field)}), "t", "table")
    prepare_fields(nest({"a": topic_field_shape(field)}), "t", "topic")


@given(st.lists(st.text("ab.", min_size=1, max_size=5), unique=True))
def test_nesting_keeps_every_path(paths):
    nested = nest({path: {} for path in paths})
    assert sorted(path for path, _ in walk(nested)) == sorted(paths)
