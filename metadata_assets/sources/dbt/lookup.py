"""What DataHub already holds, for the few options that depend on it."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import msgspec

from metadata_assets.common.datahub_api import DataHubApi
from metadata_assets.common.errors import IngestError
from metadata_assets.common.groups import groups
from metadata_assets.common.http import public_url

CONNECTIONS = 8
URNS_PER_REQUEST = 100

T = TypeVar("T")


class _Entity(msgspec.Struct):
    urn: str


class _Related(msgspec.Struct):
    entities: list[_Entity] = []


class Lookup:
    def __init__(self, api: DataHubApi) -> None:
        self._client = api.connect(CONNECTIONS)

    def close(self) -> None:
        self._client.close()

    def missing(self, datasets: Collection[str]) -> set[str]:
        return set(datasets) - self._values("dataset", datasets, "datasetKey").keys()

    def unnamed(self, datasets: Collection[str]) -> set[str]:
        held = self._values("dataset", datasets, "datasetProperties")
        return {urn for urn in datasets if not held.get(urn, {}).get("name")}

    def contracts(self, datasets: Collection[str]) -> dict[str, dict[str, list[str]]]:
        """For each dataset, the assertions of each live contract."""
        with ThreadPoolExecutor(CONNECTIONS) as pool:
            related = dict(zip(datasets, pool.map(self._contract_urns, datasets), strict=True))
        urns = [urn for found in related.values() for urn in found]
        statuses = self._values("dataContract", urns, "status")
        live = {
            urn: [item["assertion"] for item in value.get("dataQuality") or ()]
            for urn, value in self._values("dataContract", urns, "dataContractProperties").items()
            if not statuses.get(urn, {}).get("removed")
        }
        return {
            dataset: {urn: live[urn] for urn in found if urn in live}
            for dataset, found in related.items()
        }

    def _contract_urns(self, dataset: str) -> list[str]:
        """A contract made in the UI has a random URN."""
        query = {"urn": dataset, "direction": "INCOMING", "relationshipTypes": "ContractFor"}
        related = self._call("GET", "/openapi/relationships/v1/", _Related, params=query)
        return [entity.urn for entity in related.entities]

    def _values(self, kind: str, urns: Collection[str], aspect: str) -> dict[str, Any]:
        wanted = [{"urn": urn, aspect: {}} for urn in sorted(urns)]
        path = f"/openapi/v3/entity/{kind}/batchGet"
        return {
            entity["urn"]: entity[aspect]["value"]
            for some in groups(wanted, URNS_PER_REQUEST)
            for entity in self._call("POST", path, list[dict[str, Any]], json=some)
            if entity.get(aspect)
        }

    def _call(self, method: str, path: str, shape: type[T], **arguments: Any) -> T:
        response = self._client.request(method, path, **arguments)
        try:
            if response.ok:
                return msgspec.json.decode(response.content, type=shape)
            problem = f"answered {response.status_code}"
        except msgspec.DecodeError:
            problem = "did not answer as DataHub does"
        raise IngestError(
            f"{public_url(self._client.base_url)}{path} {problem}. Check that it is DataHub's "
            "metadata service, 0.14 or later, and that the token may view datasets."
        )
