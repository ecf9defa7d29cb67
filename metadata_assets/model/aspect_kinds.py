"""What DataHub's model says about aspects, by name."""

from typing import Any

import msgspec

from metadata_assets.model import half_pairs
from metadata_assets.model.urns import entity_type

TIMESERIES_ASPECTS = frozenset(
    {
        "assertionRunEvent",
        "chartUsageStatistics",
        "dashboardUsageStatistics",
        "dataProcessInstanceRunEvent",
        "datahubIngestionCheckpoint",
        "datahubIngestionRunSummary",
        "datasetProfile",
        "datasetUsageStatistics",
        "documentUsageStatistics",
        "operation",
        "queryUsageStatistics",
    }
)

# Lists that people also edit, each with the value that says "this recipe adds nothing".
SHARED_LIST_ASPECTS = {
    "dataJobInputOutput": '{"inputDatasets":[],"outputDatasets":[]}',
    "domains": '{"domains":[]}',
    "globalTags": '{"tags":[]}',
    "glossaryTerms": '{"terms":[],"auditStamp":{"time":0,"actor":"urn:li:corpuser:unknown"}}',
    "ownership": '{"owners":[]}',
    "upstreamLineage": '{"upstreams":[]}',
}

# Types that have no `status`, and the two that DataHub never treats as stale.
_NEVER_REMOVED = frozenset(
    """
    dataHubAccessToken dataHubAction dataHubConnection dataHubExecutionRequest
    dataHubIngestionSource dataHubOpenAPISchema dataHubPageModule dataHubPageTemplate
    dataHubPersona dataHubPolicy dataHubRetention dataHubRole dataHubSecret dataHubStepState
    dataHubUpgrade dataHubView dataPlatform domain form globalSettings incident inviteToken post
    role searchTemplate telemetry test versionSet

    dataProcessInstance query
    """.split()  # noqa: SIM905
)


class _Dated(msgspec.Struct, rename="camel"):
    timestamp_millis: Any = None


_skim = msgspec.json.Decoder(_Dated).decode


def has_event_time(value: bytes) -> bool:
    """Every timeseries aspect has one, a custom one too. Raises unless given a JSON object."""
    return _skim(half_pairs.hide(value)).timestamp_millis is not None


def can_be_removed(urn: str) -> bool:
    return entity_type(urn) not in _NEVER_REMOVED
