"""Listing a DataHub server's entities. The search index answers, and lags behind the database."""

from collections.abc import Callable, Iterator

import msgspec

from metadata_assets.model.urns import PREFIX, key_aspect

URNS_PER_LISTING = 1_000

# DataHub's own. The API lists them only to administrators, and an older server lacks some.
ENTITY_TYPES = """
    dataset agentSkill aiAgent api application assertion businessAttribute chart container
    corpGroup corpuser dashboard dataContract dataFlow dataHubAccessToken dataHubAction
    dataHubConnection dataHubExecutionRequest dataHubFile dataHubIngestionSource
    dataHubOpenAPISchema dataHubPageModule dataHubPageTemplate dataHubPersona dataHubPolicy
    dataHubRetention dataHubRole dataHubSecret dataHubStepState dataHubUpgrade dataHubView dataJob
    dataPlatform dataPlatformInstance dataProcess dataProcessInstance dataProduct dataType document
    domain entityType erModelRelationship form globalSettings glossaryNode glossaryTerm incident
    inviteToken lifecycleStageType metric mlFeature mlFeatureTable mlModel mlModelDeployment
    mlModelGroup mlPrimaryKey notebook ownershipType platformResource post query repository role
    schemaField searchTemplate semanticModel service structuredProperty tag telemetry test
    versionSet
""".split()  # noqa: SIM905


class _Listed(msgspec.Struct):
    urn: str


class Listing(msgspec.Struct, rename="camel"):
    entities: list[_Listed]
    scroll_id: str | None = None


def pages_of_urns(
    kind: str, fetch: Callable[[dict[str, str]], Listing], *, soft_deleted_too: bool
) -> Iterator[list[str]]:
    """`fetch` asks `/openapi/v3/entity/KIND` with the given parameters."""
    params = {
        "count": str(URNS_PER_LISTING),
        "includeSoftDelete": str(soft_deleted_too).lower(),
        "aspects": key_aspect(PREFIX + kind),
    }
    while True:
        listing = fetch(params)
        yield [entity.urn for entity in listing.entities]
        if not listing.scroll_id:
            return
        if listing.scroll_id == params.get("scrollId") and not listing.entities:
            return
        params["scrollId"] = listing.scroll_id
