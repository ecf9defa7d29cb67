"""The URNs that DataHub will not store. It answers 200 for them, so they are found beforehand."""

import re
from typing import get_args
from urllib.parse import quote_plus

import pyarrow as pa
import pyarrow.compute as pc

from metadata_assets.common.options import Env
from metadata_assets.model.urns import PREFIX, components, entity_type

MAX_ENCODED_BYTES = 512
ENVS = get_args(get_args(Env)[0])

_PLATFORM_NAME_ENV = ("dataset", "mlModel", "mlModelDeployment", "mlModelGroup")
_TWO_PARTS = (
    "chart", "dashboard", "dataJob", "dataPlatformInstance", "mlFeature", "mlFeatureTable",
    "mlPrimaryKey", "notebook", "schemaField", "versionSet",
)  # fmt: skip
_ONE_PART = (
    "assertion", "container", "corpGroup", "corpuser", "dataPlatform", "dataProcessInstance",
    "dataProduct", "domain", "glossaryNode", "glossaryTerm", "query", "structuredProperty", "tag",
)  # fmt: skip
_KEY_PARTS = {
    **dict.fromkeys(_ONE_PART, 1),
    **dict.fromkeys(_TWO_PARTS, 2),
    **dict.fromkeys((*_PLATFORM_NAME_ENV, "dataFlow"), 3),
}

# The everyday shapes, which pass without a visit from Python. `_TEXT` is printable ASCII without
# parentheses, commas and colons.
_TEXT = r"[!-'*+\--9;-~]+"
_DATASET = rf"urn:li:dataset:\(urn:li:dataPlatform:{_TEXT},{_TEXT},(?:{'|'.join(ENVS)})\)"
_FLOW = rf"urn:li:dataFlow:\({_TEXT},{_TEXT},{_TEXT}\)"
_EVERYDAY = (
    rf"^(?:{_DATASET}|{_FLOW}|urn:li:schemaField:\({_DATASET},{_TEXT}\)"
    rf"|urn:li:dataJob:\({_FLOW},{_TEXT}\)|urn:li:(?:chart|dashboard):\({_TEXT},{_TEXT}\)"
    rf"|urn:li:(?:{'|'.join(_ONE_PART)}):{_TEXT})$"
)
_START = re.compile(r"urn:li:\w+:.", re.ASCII | re.DOTALL)


def unusual_urns(urns: pa.Array | pa.ChunkedArray) -> list[str]:
    """The distinct URNs that are worth asking `urn_problem` and `is_doubtful` about."""
    distinct = pc.unique(urns)
    is_short = pc.less_equal(pc.binary_length(distinct), MAX_ENCODED_BYTES // 3)
    is_everyday = pc.and_(is_short, pc.match_substring_regex(distinct, _EVERYDAY))
    return list(distinct.filter(pc.invert(is_everyday)).to_pylist())


def urn_problem(urn: str) -> str | None:
    """Why no DataHub would store it."""
    if urn != urn.strip():
        return "it starts or ends with white space"
    if not _START.match(urn):
        return "it does not have the form urn:li:TYPE:KEY"
    if "␟" in urn:
        return "it holds the reserved character ␟"
    if entity_type(urn) != "schemaField" and _encoded_length(urn) > MAX_ENCODED_BYTES:
        return f"it is longer than {MAX_ENCODED_BYTES} bytes once URL-encoded"
    return _key_problem(urn)


def is_doubtful(urn: str) -> bool:
    """Whether only a server without STRICT_URN_VALIDATION_ENABLED would store it."""
    return any(
        is_doubtful(part) if part.startswith(PREFIX) else re.search("[(),]", part)
        for part in components(urn)
    )


def _encoded_length(urn: str) -> int:
    """As Java's URLEncoder counts, which keeps `*` and escapes `~`."""
    return len(quote_plus(urn, safe="*")) + 2 * urn.count("~")


def _key_problem(urn: str) -> str | None:
    kind, key, parts = entity_type(urn), urn.split(":", 3)[3], components(urn)
    if key.startswith("(") and not (key.endswith(")") and key.count("(") == key.count(")")):
        return "its parentheses do not balance. Write those in names as %28 and %29"
    if len(parts) != _KEY_PARTS.get(kind, len(parts)):
        return (
            f"its key has {len(parts)} parts, and that of a {kind} has {_KEY_PARTS[kind]}. "
            "Write commas in names as %2C"
        )
    if not all(parts):
        return "part of its key is empty"
    if kind in _PLATFORM_NAME_ENV and entity_type(parts[0]) != "dataPlatform":
        return "its platform is not a urn:li:dataPlatform"
    if kind in _PLATFORM_NAME_ENV and parts[2] not in ENVS:
        return f"its environment is not one of {', '.join(ENVS)}"
    return None
