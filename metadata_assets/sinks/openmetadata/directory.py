"""Finding what OpenMetadata holds, whatever its letter case, and creating missing parents.

It walks listings instead of asking the search index, which lags behind a connector's writes.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from metadata_assets.common.errors import IngestError
from metadata_assets.sinks.openmetadata.client import Client, Json, RefusedError
from metadata_assets.sinks.openmetadata.config import OpenMetadataConfig
from metadata_assets.sinks.openmetadata.data_model import Fingerprint, fingerprint
from metadata_assets.sinks.openmetadata.fields import held_fields, walk
from metadata_assets.sinks.openmetadata.names import child_fqn, entity_name
from metadata_assets.sinks.openmetadata.once import Once
from metadata_assets.sinks.openmetadata.places import DEFAULT, TABLE, Kind, Place

# A schema's tables are read by the page if at least this many are wanted, and this share of them.
MIN_TABLES_TO_LIST = 4
MIN_SHARE_TO_LIST = 0.1
WHOLE_TABLES_A_PAGE = 100

_CHILDREN = {"databases": "databaseSchemas", "databaseSchemas": "tables"}


class Listed(NamedTuple):
    name: str
    fqn: str
    deleted: bool = False
    service_type: str = ""


class _Listing:
    def __init__(self, entities: Iterable[Json]) -> None:
        self.by_name: dict[str, list[Listed]] = {}
        for entity in entities:
            self.add(entity)

    def add(self, entity: Json) -> Listed:
        name, fqn = entity["name"], entity["fullyQualifiedName"]
        listed = Listed(name, fqn, entity.get("deleted", False), entity.get("serviceType", ""))
        self.by_name.setdefault(name.casefold(), []).append(listed)
        return listed

    def best(self, name: str) -> Listed | None:
        matches = self.by_name.get(name.casefold(), [])
        return min(matches, key=lambda m: (m.deleted, m.name != name), default=None)

    def live(self) -> list[Listed]:
        return [item for same in list(self.by_name.values()) for item in same if not item.deleted]


@dataclass(frozen=True)
class Handle:
    """What lineage, tests and runs need to know of an entity."""

    type: str
    id: str
    fqn: str
    fields: dict[str, Listed]  # by dotted path, as stored and in folded case
    data_model: Fingerprint

    @classmethod
    def of(cls, entity_type: str, entity: Json) -> "Handle":
        exact = {
            path: Listed(field["name"], field.get("fullyQualifiedName", ""))
            for path, field in walk(held_fields(entity))
        }
        fields = {path.casefold(): field for path, field in exact.items()} | exact
        model = fingerprint(entity.get("dataModel") or {})
        return cls(entity_type, entity["id"], entity["fullyQualifiedName"], fields, model)

    @property
    def reference(self) -> Json:
        return {"id": self.id, "type": self.type}

    def field(self, path: str) -> Listed | None:
        spellings = (path, path.casefold(), entity_name(path).casefold())
        return next(filter(None, map(self.fields.get, spellings)), None)


class Directory:
    def __init__(self, client: Client, config: OpenMetadataConfig) -> None:
        self._client = client
        self._config = config
        self._once = Once()
        self._listed: set[tuple[str, str | None]] = set()
        self._handles: dict[Place, Handle] = {}
        self._created: dict[Place, str] = {}
        self._untouched: set[str] = set()  # FQNs of what we created, until their lineage is planned

    def read(self, place: Place) -> Json | None:
        """The entity as it is now. A soft-deleted one only if there is no other."""
        deleted = None
        for entity in filter(None, self._candidates(place)):
            if not entity.get("deleted"):
                self._handles[place] = Handle.of(place.kind.type, entity)
                return entity
            deleted = deleted or entity
        return deleted

    def handle(self, place: Place) -> Handle | None:
        if place not in self._handles:
            self.read(place)
        return self._handles.get(place)

    def batched_reads(self, places: Iterable[Place]) -> list[Callable[[], None]]:
        """Calls that spare `handle` a request for each table. They can run at once."""
        by_schema = defaultdict(list)
        for place in places:
            is_unknown_table = place.kind is TABLE and place not in self._handles
            if is_unknown_table and (schema := next(self._parents(place), None)):
                by_schema[schema].append(place)
        return [
            partial(self._read_schema, schema, wanted)
            for schema, wanted in by_schema.items()
            if len(wanted) >= MIN_TABLES_TO_LIST
        ]

    def take_if_new(self, fqn: str) -> bool:
        """True once for what we have just created, which has no lineage to read."""
        is_new = fqn in self._untouched
        self._untouched.discard(fqn)
        return is_new

    def forget(self, place: Place) -> None:
        """Its fields, or whether it exists, are about to change."""
        self._handles.pop(place, None)

    def make_room(self, place: Place) -> str:
        """Create the parents that are missing, and return the FQN of the nearest."""
        parent = next(self._parents(place), None)
        if parent is None:
            service = {"serviceType": place.service_type}
            parent = self._ensure(place.kind.services, None, place.service, service)
            if place.kind is TABLE:
                database = next(iter(place.databases), DEFAULT)
                parent = self._ensure("databases", parent, database, {"service": parent})
                parent = self._ensure("databaseSchemas", parent, place.schema, {"database": parent})
        self._created[place] = child_fqn(parent, place.name)
        self._untouched.add(self._created[place])
        return parent

    def services(self, kind: Kind) -> list[Listed]:
        return self._listing(kind.services, None).live()

    def _read_schema(self, schema: str, places: list[Place]) -> None:
        names = self._listing(TABLE.collection, schema)
        wanted = defaultdict(list)
        for place in places:
            listed = names.best(place.name)
            if fqn := self._created.get(place) or (listed and listed.fqn):
                wanted[fqn].append(place)
        size = len({*wanted, *(table.fqn for table in names.live())})
        if len(wanted) >= max(MIN_TABLES_TO_LIST, size * MIN_SHARE_TO_LIST):
            asked = {"fields": "columns,dataModel", "limit": WHOLE_TABLES_A_PAGE}
            for table in self._client.listing("tables", databaseSchema=schema, **asked):
                for place in wanted.get(table["fullyQualifiedName"], ()):
                    self._handles[place] = Handle.of(TABLE.type, table)

    def _candidates(self, place: Place) -> Iterator[Json | None]:
        def fetch(fqn: str) -> Json | None:
            kind = place.kind
            return self._client.named(kind.collection, fqn, fields=kind.fields, include="all")

        if place in self._created:
            yield fetch(self._created[place])
        for parent in self._parents(place):
            # Listing a large schema is wasted on the one table that a sync changed.
            if (place.kind.collection, parent) not in self._listed:
                yield fetch(child_fqn(parent, place.name))
            if listed := self._listing(place.kind.collection, parent).best(place.name):
                yield fetch(listed.fqn)

    def _parents(self, place: Place) -> Iterator[str]:
        for service in self._services(place):
            if place.kind is not TABLE:
                yield service.fqn
                continue
            listing = self._listing("databases", service.fqn)
            databases = list(filter(None, map(listing.best, place.databases)))
            if not place.databases:
                databases = sorted(listing.live(), key=lambda database: database.name != DEFAULT)
            for database in databases:
                if not database.deleted:
                    schema = self._listing("databaseSchemas", database.fqn).best(place.schema)
                    if schema and not schema.deleted:
                        yield schema.fqn

    def _services(self, place: Place) -> list[Listed]:
        listing = self._listing(place.kind.services, None)
        own, live = listing.best(place.service), listing.live()
        is_named = place.service in (self._config.database_service, *self._config.services.values())
        if own not in live and is_named and not self._config.create_missing:
            raise IngestError(
                f"{self._client.address} has no service called '{place.service}'. Name one of "
                f"these in the recipe: {', '.join(s.name for s in live) or 'it has none yet'}."
            )
        wanted = (
            service
            for service in live
            if service == own or place.any_service or service.service_type in place.searched_types
        )
        return sorted(wanted, key=lambda service: service != own)

    def _listing(self, collection: str, parent: str | None, *, is_new: bool = False) -> _Listing:
        def fetch() -> _Listing:
            key = {"databaseSchemas": "database", "tables": "databaseSchema"}.get(collection)
            scope = {key or "service": parent}
            held = () if is_new else self._client.listing(collection, include="all", **scope)
            listing = _Listing(held)
            self._listed.add((collection, parent))
            return listing

        return self._once((collection, parent), fetch)

    def _ensure(self, collection: str, parent: str | None, name: str, body: Json) -> str:
        """Never PUT over one that exists: that could drop a service's connection."""
        listing = self._listing(collection, parent)

        def create() -> Listed:
            entity = self._client.send("PUT", f"/{collection}", {"name": name, **body})
            if children := _CHILDREN.get(collection):
                self._listing(children, entity["fullyQualifiedName"], is_new=True)
            return listing.add(entity)

        found = listing.best(name) or self._once((collection, parent, name.casefold()), create)
        if found.deleted:
            raise RefusedError(f"{found.fqn} is deleted in OpenMetadata. Restore it.")
        return found.fqn
