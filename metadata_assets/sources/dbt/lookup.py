"""What DataHub already holds, for the few options that depend on it."""

from collections.abc import Collection
from typing import Any, TypeVar

import msgspec

from metadata_assets.common.datahub_api import DataHubApi
from metadata_assets.common.errors import IngestError
from metadata_assets.common.http import public_url

URNS_PER_REQUEST = 100

T = TypeVar("T")


class _Entity(msgspec.Struct):
    urn: str


class _Related(msgspec.Struct):
    entities: list[_Entity] = []


class Lookup:
    def __init__(self, api: DataHubApi) -> None:
        self._client = api.connect()

    def close(self) -> None:
        self._client.close()

    def missing(self, datasets: Collection[str]) -> set[str]:
        return set(datasets) - self._values("dataset", datasets, "datasetKey").keys()

    def unnamed(self, datasets: Collection[str]) -> set[str]:
        held = self._values("dataset", datasets, "datasetProperties")
        return {urn for urn in datasets if not held.get(urn, {}).get("name")}

    def contracts_of(self, dataset: str) -> dict[str, list[str]]:
        """The assertions of each live contract. One made in the UI has a random URN."""
        query = {"urn": dataset, "direction": "INCOMING", "relationshipTypes": "ContractFor"}
        related = self._call("GET", "/openapi/relationships/v1/", _Related, params=query)
        urns = [entity.urn for entity in related.entities]
        statuses = self._values("dataContract", urns, "status")
        return {
            urn: [item["assertion"] for item in contract.get("dataQuality") or ()]
            for urn, contract in self._values(
                "dataContract", urns, "dataContractProperties"
            ).items()
            if not statuses.get(urn, {}).get("removed")
        }

    def _values(self, kind: str, urns: Collection[str], aspect: str) -> dict[str, Any]:
        wanted = [{"urn": urn, aspect: {}} for urn in sorted(urns)]
        path = f"/openapi/v3/entity/{kind}/batchGet"
        return {
            entity["urn"]: entity[aspect]["value"]
            for start in range(0, len(wanted), URNS_PER_REQUEST)
            for entity in self._call(
                "POST", path, list[dict[str, Any]], json=wanted[start : start + URNS_PER_REQUEST]
            )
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
