"""Finding the live pipeline that a file or a name stands for."""

from collections import defaultdict

from metadata_assets.sources.lakeflow.parsing import Declaration, DefinitionError
from metadata_assets.sources.lakeflow.references import REFERENCE, advice
from metadata_assets.sources.lakeflow.settings import Json


class Listing:
    def __init__(self, listed: list[Json], name_prefix: str = "") -> None:
        self._name_prefix = name_prefix
        self._by_id = {entry["pipeline_id"]: entry for entry in listed}
        self._by_name: dict[str, list[Json]] = defaultdict(list)
        for entry in listed:
            self._by_name[entry["name"]].append(entry)

    def deployed_name(self, declaration: Declaration) -> str:
        if references := REFERENCE.findall(self._name_prefix):
            raise DefinitionError(f"{declaration.place}name: its prefix has {advice(*references)}")
        return self._name_prefix + declaration.name

    def declared(self, declaration: Declaration) -> Json | None:
        return self.find(str(declaration.settings.get("id")), self.deployed_name(declaration))

    def find(self, pipeline_id: str | None, name: str) -> Json | None:
        if pipeline_id in self._by_id:
            return self._by_id[pipeline_id]
        matches = self._by_name.get(name, [])
        if len(matches) > 1:
            ids = ", ".join(entry["pipeline_id"] for entry in matches)
            raise DefinitionError(
                f"{len(matches)} pipelines are called {name} ({ids}). "
                "Rename all but one, or give the id of the one that you mean."
            )
        return matches[0] if matches else None
