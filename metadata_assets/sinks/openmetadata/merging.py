"""Laying what the source says over what OpenMetadata holds, changing only what is ours."""

from collections.abc import Collection, Iterable, Iterator

from metadata_assets.sinks.openmetadata.client import Json
from metadata_assets.sinks.openmetadata.fields import SHAPE_KEYS, nest, walk
from metadata_assets.sinks.openmetadata.notebook import Claims
from metadata_assets.sinks.openmetadata.session import Session
from metadata_assets.sinks.openmetadata.wanted import Annotations, Mention

AUTOMATED = "Automated"  # a label that a person applies is Manual

_VALUE_KEYS = (
    *("description", "displayName", "sourceUrl"),
    *("tableType", "schemaDefinition", "partitions", "parameterValues"),
)
_NAMED_AS = {"urn": "owner", "tier": "tag", "term": "glossary term"}


class Merger:
    """Edits copies of one entity and its fields. `scope` is a field's path, or empty."""

    def __init__(self, session: Session, urn: str, claims: Claims, *, may_overrule: bool) -> None:
        self._session = session
        self._urn = urn
        self._claims = claims
        self._sets_descriptions = may_overrule and session.config.update_descriptions
        self._sets_owners = may_overrule and session.config.update_owners

    def annotate(self, entity: Json, said: Annotations, scope: str = "") -> None:
        forced = ["description"] if self._sets_descriptions else []
        self.values(entity, said.values, _VALUE_KEYS, scope, forced)
        self._labels(entity, said.labels, scope)
        owners = list(self._found(said.owners))
        # By default the server allows several users, or one team.
        users = [owner for _, owner in owners if owner["type"] == "user"]
        chosen = users or [owner for _, owner in owners[:1]]
        if any(owner not in chosen for _, owner in owners):
            self._session.warn(
                "Owners left out, as OpenMetadata takes users or one team", self._urn
            )
        self._references(entity, "owners", chosen, scope, overrule=self._sets_owners)

    def domain(self, entity: Json, mentions: list[Mention]) -> None:
        domains = [{"id": found["id"], "type": "domain"} for _, found in self._found(mentions)]
        if len(domains) > 1:
            self._session.warn("Domains left out, as OpenMetadata takes one", self._urn)
        self._references(entity, "domains", domains[:1], "", overrule=False)

    def values(
        self,
        entity: Json,
        said: Json,
        keys: Iterable[str],
        scope: str,
        forced: Collection[str] = (),
    ) -> None:
        for key in keys:
            held, wanted = entity.get(key), said.get(key)
            is_blank = held in (None, "", [])
            is_ours = not is_blank and self._claims.had(scope, key, held)
            # A value that we found already there follows the source, but is not ours to remove.
            was_found = not is_ours or self._claims.had(scope, key, held, "found")
            if wanted is None:
                if not was_found:
                    del entity[key]
            elif is_blank or is_ours or held == wanted or key in forced:
                entity[key] = wanted
                self._claims.hold(scope, key, wanted)
                if was_found and held == wanted:
                    self._claims.hold(scope, key, held, "found")
            elif key == "description":
                self._session.report.count("descriptions kept as OpenMetadata had them")

    def restructured(
        self, held: list[Json], structure: dict[str, Json] | None, *, nested: bool
    ) -> list[Json]:
        """The source's fields, if every field that is held is as we wrote it."""
        fields = dict(walk(held))
        if structure is None or not all(self._claims.had(*_shape(*f)) for f in fields.items()):
            for field in fields.items():
                self._claims.keep(*_shape(*field))
            return held
        by_path = {path.casefold(): field for path, field in fields.items()} | fields
        flat = {}
        for path, shape in structure.items():
            self._claims.hold(*_shape(path, shape))
            old = by_path.get(path) or by_path.get(path.casefold(), {})
            # The server returns empty lists for what we leave out, which is no difference.
            flat[path] = {k: v for k, v in old.items() if k not in SHAPE_KEYS or v == []} | shape
            if "children" in flat[path]:
                flat[path]["children"] = []  # `nest` fills it, and must not touch the held list
        return nest(flat, has_children=nested)

    def _found(self, mentions: Iterable[Mention]) -> Iterator[tuple[Mention, Json]]:
        seen = set()
        for mention in dict.fromkeys(mentions):
            if not (found := self._session.vocabulary.find(mention)):
                if mention.kind != "role":
                    message = f"No such {_NAMED_AS.get(mention.kind, mention.kind)} in OpenMetadata"
                    self._session.wait(self._urn, message, mention.name)
            elif (identity := (found["id"], found.get("fullyQualifiedName"))) not in seen:
                seen.add(identity)
                yield mention, found

    def _labels(self, entity: Json, mentions: list[Mention], scope: str) -> None:
        session, held = self._session, entity.get("tags") or []
        included = (m for m in mentions if session.config.include_tags or not m.is_tag)
        wanted = [session.vocabulary.label(*found) for found in self._found(included)]
        names = {label.fqn for label in wanted}
        exclusive = tuple(f"{label.exclusive_in}." for label in wanted if label.exclusive_in)

        def gives_way(tag: Json) -> bool:
            fqn = tag["tagFQN"]
            is_replaced = self._claims.had(scope, "tag", fqn) or fqn.startswith(exclusive)
            return tag.get("labelType") == AUTOMATED and fqn not in names and is_replaced

        tags = {tag["tagFQN"]: tag for tag in held if not gives_way(tag)}
        for fqn, source, group in wanted:
            if fqn not in tags and group and any(other.startswith(f"{group}.") for other in tags):
                session.warn(f"Kept another {group} tag, which rules this one out", self._urn)
                continue
            new = {"tagFQN": fqn, "source": source, "labelType": AUTOMATED, "state": "Confirmed"}
            if tags.setdefault(fqn, new).get("labelType") == AUTOMATED:
                self._claims.hold(scope, "tag", fqn)
        if list(tags.values()) != held:
            entity["tags"] = list(tags.values())

    def _references(
        self, entity: Json, key: str, wanted: list[Json], scope: str, *, overrule: bool
    ) -> None:
        held = {r["id"]: r for r in entity.get(key) or [] if not r.get("inherited")}
        ours = {id_ for id_ in held if self._claims.had(scope, key, id_)}
        others = {} if overrule and wanted else {i: r for i, r in held.items() if i not in ours}
        if others:  # someone else has spoken, so we only join users to the users we had set
            are_users = all(r["type"] == "user" for r in (*others.values(), *wanted))
            wanted = [r for r in wanted if r["id"] in ours or (ours and are_users)]
        merged = {r["id"]: held.get(r["id"], r) for r in wanted} | others
        for id_ in merged.keys() - others.keys():
            self._claims.hold(scope, key, id_)
        if merged.keys() != held.keys():
            entity[key] = list(merged.values())


def _shape(path: str, field: Json) -> tuple[object, ...]:
    return "field", path, field.get("dataType"), field.get("dataTypeDisplay", "").lower()
