"""One entity, as the facts of all its aspects and recipes add up."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from metadata_assets.catalog.facts import Column, ColumnLinks, Facts
from metadata_assets.model.urns import PREFIX, components, entity_type, unescape

FactsBySource = dict[str, dict[str, Facts]]  # by recipe, then by aspect
Role = Literal["twin", "test", "upstream", "downstream"]

_DATASET_PREFIX = f"{PREFIX}dataset:({PREFIX}dataPlatform:"
_DBT_PREFIX = f"{_DATASET_PREFIX}dbt,"


class Identity(NamedTuple):
    """What a URN alone says."""

    type: str
    platform: str
    name: str
    env: str = ""


def identify(urn: str) -> Identity:
    if urn.startswith(_DATASET_PREFIX) and urn.count(",") > 1:  # most are, so skip the parsing
        platform, _, rest = urn[len(_DATASET_PREFIX) : -1].partition(",")
        name, _, env = rest.rpartition(",")
        return Identity("dataset", platform, unescape(name) if "%" in name else name, env)
    kind, parts = entity_type(urn), components(urn)
    if not kind:
        return Identity("", "", urn)
    if len(parts) == 1:
        return Identity(kind, "", unescape(parts[0]))
    platform = components(parts[0])[0] if entity_type(parts[0]) else parts[0]
    return Identity(kind, platform.rpartition(":")[2], unescape(parts[1]))


class Entity:
    """The newest text wins, and people's edits win over that. Lists are joined."""

    def __init__(self, urn: str, sources: FactsBySource) -> None:
        self.urn = urn
        self.type, self.platform, self.qualified_name, self.env = identify(urn)
        self.recipes = sorted(sources)
        ranked = sorted(
            (aspect.startswith("editable"), facts.logged_at, recipe, aspect, facts)
            for recipe, aspects in sources.items()
            for aspect, facts in aspects.items()
        )
        self.facts = _combined(row[-1] for row in ranked)
        self.removed = bool(self.facts.removed)

    @property
    def name(self) -> str:
        """Datasets go by their full name, unless a tool such as Tableau makes that an id."""
        title = self.facts.name
        if self.type == "dataset" and title and title.casefold() in self.qualified_name.casefold():
            return self.qualified_name
        return title or self.qualified_name

    @property
    def is_described(self) -> bool:
        """False for one that is known only from lineage."""
        facts = self.facts
        return facts.removed is not None or any(
            (
                facts.name,
                facts.description,
                facts.subtype,
                facts.columns,
                facts.labels,
                facts.owners,
            )
        )

    def columns(self) -> list[Column]:
        if not self.facts.column_edits:
            return list(self.facts.columns)
        return overlaid(self.facts.columns, self.facts.column_edits)

    def twins(self) -> list[str]:
        """The other URNs of this same table: a dbt node's warehouse table, or the reverse."""
        is_dbt = self.platform == "dbt"
        if is_dbt and (self.facts.subtype or "").casefold() != "source":
            return list(self.facts.siblings)
        copies = [
            urn
            for urn in self.facts.inputs
            if urn.startswith(_DBT_PREFIX) != is_dbt
            and _table(identify(urn).name) == _table(self.qualified_name)
        ]
        return [*self.facts.siblings, *(copies if self.type == "dataset" else ())]

    def links(self) -> Iterator[ColumnLinks]:
        """Every edge between entities that this one declares, first those without columns."""
        yield from (ColumnLinks(urn, self.urn, []) for urn in self.facts.inputs)
        yield from (ColumnLinks(self.urn, urn, []) for urn in self.facts.outputs)
        yield from self.facts.column_links

    def mentions(self) -> set[tuple[str, Role]]:
        """The other entities that this one speaks of, and what it says each is."""
        found: set[tuple[str, Role]] = {(urn, "twin") for urn in self.twins()}
        for link in self.links():
            found.update(((link.upstream, "upstream"), (link.downstream, "downstream")))
        if self.facts.tested:
            found.add((self.facts.tested, "test"))
        return {mention for mention in found if mention[0] != self.urn}


def overlaid(columns: Iterable[Column], others: Iterable[Column]) -> list[Column]:
    """The columns, with the descriptions and labels that `others` gives to the same names."""
    by_name = {other.name.casefold(): other for other in others}
    return [
        Column(
            column.name,
            column.type or other.type,
            other.description or column.description,
            tuple(dict.fromkeys(column.labels + other.labels)),
        )
        if (other := by_name.get(column.name.casefold()))
        else column
        for column in columns
    ]


def _table(name: str) -> list[str]:
    # Either side may start with a platform instance that the other lacks.
    return name.casefold().split(".")[-2:]


def _combined(weakest_first: Iterable[Facts]) -> Facts:
    total = Facts()
    for facts in weakest_first:
        if facts.removed is not None:
            total.removed = facts.removed
            continue
        total.name = facts.name or total.name
        total.description = facts.description or total.description
        total.url = facts.url or total.url
        total.email = facts.email or total.email
        total.subtype = facts.subtype or total.subtype
        total.asset_key = facts.asset_key or total.asset_key
        total.columns = facts.columns or total.columns
        total.column_edits = facts.column_edits or total.column_edits
        total.tested = facts.tested or total.tested
        total.labels += facts.labels
        total.owners += facts.owners
        total.inputs += facts.inputs
        total.outputs += facts.outputs
        total.column_links += facts.column_links
        total.siblings += facts.siblings
        if facts.verdict:
            total.verdict = max(facts.verdict, total.verdict or facts.verdict)
    return total
