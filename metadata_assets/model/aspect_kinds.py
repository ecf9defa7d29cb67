"""What DataHub's model says about aspects, by name."""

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


def can_be_removed(urn: str) -> bool:
    return entity_type(urn) not in _NEVER_REMOVED
