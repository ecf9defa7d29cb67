"""Tables and queries as lists of columns, each knowing the table columns that it comes from."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from metadata_assets.sources.dbt.lineage.messages import Origin

Origins = frozenset[Origin]
NOWHERE: Origins = frozenset()


class Column(NamedTuple):
    name: str  # empty for an expression without an alias
    origins: Origins
    type: str = ""
    row: "Relation | None" = None  # its fields, if it is a whole row of a table


def origins_of(columns: Iterable[Column | None]) -> Origins:
    return NOWHERE.union(*(column.origins for column in columns if column))


class Relation:
    """`unlisted` gives the origins of any other column, if the list may be incomplete.

    `is_function` marks rows that come from flattening a value, whose every field has its origins.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        unlisted: Callable[[str], Origins] | None = None,
        *,
        is_function: bool = False,
    ) -> None:
        self.columns = columns
        self.unlisted = unlisted
        self.is_function = is_function
        self._by_name = {column.name.lower(): column for column in reversed(columns)}
        self._by_name.update((column.name, column) for column in reversed(columns))

    def listed(self, name: str) -> Column | None:
        return self._by_name.get(name) or self._by_name.get(name.lower())

    def column(self, name: str) -> Column | None:
        found = self.listed(name)
        return found or (Column(name, self.unlisted(name)) if self.unlisted else None)

    def column_origins(self, name: str) -> Origins:
        return origins_of([self.column(name)])

    def renamed(self, names: Sequence[str]) -> "Relation":
        if not names:
            return self
        rest = self.columns[len(names) :]
        if self.unlisted and not self.is_function:  # positions are unknown
            return Relation([Column(name, NOWHERE) for name in names])
        known = [column._replace(name=n) for n, column in zip(names, self.columns, strict=False)]
        unknown = [self.column(name) or Column(name, NOWHERE) for name in names[len(known) :]]
        return Relation([*known, *unknown, *rest], self.unlisted, is_function=self.is_function)


def table(key: str, columns: dict[str, str], has_more_columns: bool) -> Relation:
    return Relation(
        [Column(name, frozenset([(key, name)]), type_) for name, type_ in columns.items()],
        (lambda name: frozenset([(key, name)])) if has_more_columns else None,
    )


def function_rows(origins: Origins, names: Sequence[str]) -> Relation:
    return Relation([Column(name, origins) for name in names], lambda _: origins, is_function=True)


def union(branches: Sequence[Relation], *, by_name: bool) -> Relation:
    """Columns pair by position, unless a `*` of unknown columns hides the positions."""
    first = branches[0]
    columns = list(first.columns)
    if by_name:
        named = {c.name.lower(): c for branch in branches[1:] for c in branch.columns}
        columns += [column for name, column in named.items() if not first.listed(name)]

    def partner(branch: Relation, position: int, name: str) -> Column | None:
        if by_name or first.unlisted or branch.unlisted:
            return branch.column(name)
        return branch.columns[position] if position < len(branch.columns) else None

    merged = []
    for position, column in enumerate(columns):
        partners = [partner(branch, position, column.name) for branch in branches]
        type_ = next((found.type for found in partners if found and found.type), "")
        merged.append(Column(column.name, origins_of(partners), type_))
    if not first.unlisted:
        return Relation(merged)
    return Relation(merged, lambda name: origins_of(branch.column(name) for branch in branches))


def _field(struct: Column | None, path: Sequence[str]) -> Column | None:
    if struct and path and struct.row:
        return _field(struct.row.column(path[0]), path[1:])
    return Column(path[-1], struct.origins) if struct and path else struct


class Scope:
    """What one SELECT's expressions can name."""

    def __init__(self, outer: "Scope | None") -> None:
        self.outer = outer
        self.sources: list[Relation] = []
        self.aliases: dict[str, Relation] = {}
        self.shared: set[str] = set()  # joined with USING, so that `*` gives each once
        self.earlier: dict[str, Column] = {}  # outputs, which later ones may refer to

    def add(self, alias: str, relation: Relation) -> None:
        self.sources.append(relation)
        self.aliases[alias.lower()] = relation

    def resolve(self, parts: Sequence[str]) -> Column | None:
        """`parts` may start with a table's qualifiers, and end with a struct's fields."""
        for position, part in enumerate(parts[:-1]):
            if relation := self.aliases.get(part.lower()):
                found = relation.column(parts[position + 1])
                return _field(found, parts[position + 2 :])
        if len(parts) == 1:
            return self._unqualified(parts[0])
        if self.outer and self.outer.has_alias(parts[0]):
            return self.outer.resolve(parts)
        return _field(self._unqualified(parts[0]), parts[1:])

    def listed(self, parts: Sequence[str]) -> Column | None:
        """As `resolve`, for a name that is a column only if a table is known to have it."""
        is_known = any(source.listed(part) for source in self.sources for part in parts)
        return self.resolve(parts) if is_known else None

    def star(self) -> Relation:
        """What a bare `*` stands for. Columns joined with USING come first, and once."""
        if len(self.sources) == 1:
            return self.sources[0]
        columns = [column for source in self.sources for column in source.columns]
        shared = dict.fromkeys(c.name.lower() for c in columns if c.name.lower() in self.shared)
        merged = filter(None, (self.resolve([name]) for name in shared))
        columns = [*merged, *(column for column in columns if column.name.lower() not in shared)]
        if any(source.unlisted for source in self.sources):
            return Relation(columns, lambda name: origins_of([self.unlisted(name)]))
        return Relation(columns)

    def has_alias(self, name: str) -> bool:
        return name.lower() in self.aliases or bool(self.outer and self.outer.has_alias(name))

    def unlisted(self, name: str) -> Column | None:
        """The column in the one source that could hold it. A guess among several is no lineage."""
        candidates = [source for source in self.sources if source.unlisted]
        tables = [source for source in candidates if not source.is_function] or candidates
        if len(tables) == 1 or (tables and name.lower() in self.shared):
            return Column(name, origins_of(source.column(name) for source in tables))
        return None

    def _unqualified(self, name: str) -> Column | None:
        found = [column for source in self.sources if (column := source.listed(name))]
        if found:
            return found[0] if len(found) == 1 else found[0]._replace(origins=origins_of(found))
        if earlier := self.earlier.get(name.lower()):
            return earlier
        row = self.aliases.get(name.lower())
        if row and (row.is_function or not row.unlisted):  # a whole row, as in `to_json(t)`
            return Column(
                name,
                origins_of([*row.columns, row.column(name)]),
                row=None if row.is_function else row,
            )
        outer = self.outer.resolve([name]) if self.outer else None
        return self.unlisted(name) or outer
