"""Ranked search, and finding the one entity that a name means."""

from collections.abc import Iterator
from dataclasses import dataclass

from metadata_assets.catalog.nodes import Catalog, Node
from metadata_assets.catalog.texts import fold, full_names
from metadata_assets.common.errors import RecipeError
from metadata_assets.model.urns import PREFIX

MAX_WORDS = 16
MAX_LABELS_PER_WORD = 50
CANDIDATES_SHOWN = 10

_LABEL_TYPES = "('corpuser', 'corpGroup', 'domain', 'glossaryTerm', 'tag')"
# Where a word may be, as part of what, and its score there. The best that fits counts.
_SCORES = [
    ("name", "whole", 100),
    ("name", "word", 60),
    ("name", "part", 40),
    ("labels", "whole", 35),
    ("columns", "whole", 30),
    ("labels", "word", 25),
    ("path", "word", 20),
    ("columns", "word", 15),
    ("description", "word", 10),
    ("path", "part", 6),
    ("labels", "part", 5),
    ("columns", "part", 4),
    ("description", "part", 2),
]
_LABEL_SCORE = 25


@dataclass(frozen=True)
class Hit:
    node: Node
    score: int
    matches: dict[str, list[str]]  # the columns, tags and owners that hold a word


def search(catalog: Catalog, text: str) -> Iterator[Hit]:
    """The nodes that hold every word of the text, best first."""
    words = [word for word in (fold(word).strip() for word in text.split()) if word]
    if not 0 < len(words) <= MAX_WORDS:
        raise RecipeError(f"Search for 1 to {MAX_WORDS} words, with letters or digits in them.")
    parameters: dict[str, bytes] = {"phrase": b"\n %s \n" % b" ".join(words)}
    each_word = [_sql(catalog, word, f"w{n}", parameters) for n, word in enumerate(words)]
    conditions, scores = zip(*each_word, strict=True)
    rows = catalog.index.query(
        f"SELECT id, {' + '.join(scores)} + 100 * (instr(name, :phrase) > 0) AS score FROM texts "
        f"WHERE NOT removed AND type != 'assertion' AND {' AND '.join(conditions)} "
        "ORDER BY score DESC, type != 'dataset', length(path), path",
        parameters,
    )
    seen = set()
    for number, score in rows:
        (urn,) = catalog.index.query("SELECT urn FROM entities WHERE id = ?", [number]).fetchone()
        node = catalog.node(urn)
        if node.urn not in seen and catalog.exists(node):
            seen.add(node.urn)
            yield Hit(node, score, _matches(catalog, node, words))


def _sql(catalog: Catalog, word: bytes, key: str, parameters: dict[str, bytes]) -> tuple[str, str]:
    """Whether a row holds the word, and its score for it. This adds to `parameters`."""
    forms = {"whole": b"\n %s \n" % word, "word": b" %s " % word, "part": word}
    parameters.update({f"{key}{form}": text for form, text in forms.items()})
    tests = [(f"instr({field}, :{key}{form})", form, score) for field, form, score in _SCORES]
    # An owner, tag or term often has an id in its URN, and its name in an entity of its own.
    labels = catalog.index.query(
        f"SELECT urn FROM texts JOIN entities USING (id) WHERE type IN {_LABEL_TYPES} "
        f"AND instr(name, ?) ORDER BY length(name) LIMIT {MAX_LABELS_PER_WORD}",
        [forms["word"]],
    )
    for n, (urn,) in enumerate(labels):
        parameters[f"{key}label{n}"] = b"\n %s \n" % fold(urn.split(":", 3)[-1])
        tests.append((f"instr(labels, :{key}label{n})", "part", _LABEL_SCORE))
    tests.sort(key=lambda test: -test[2])
    holds = " OR ".join(test for test, form, _ in tests if form == "part")
    cases = " ".join(f"WHEN {test} THEN {score}" for test, _, score in tests)
    return f"({holds})", f"CASE {cases} END"


def _matches(catalog: Catalog, node: Node, words: list[bytes]) -> dict[str, list[str]]:
    def holds_a_word(*texts: str) -> bool:
        return any(word in fold(text) for word in words for text in texts)

    found = {
        "columns": [
            column.name
            for column in node.columns
            if holds_a_word(column.name, column.description, *catalog.names(column.labels))
        ],
        "tags": list(filter(holds_a_word, catalog.names(node.labels))),
        "owners": list(filter(holds_a_word, catalog.names(node.owners))),
    }
    return {place: names for place, names in found.items() if names}


def resolve(catalog: Catalog, name: str, *, even_removed: bool = False) -> Node:
    """The node with this URN or full name or, failing that, whose name ends with it."""
    if name.startswith(PREFIX):
        if catalog.index.query("SELECT 1 FROM entities WHERE urn = ?", [name]).fetchone():
            return catalog.node(name)
        raise RecipeError(f"The catalog has no {name}. Look for it with `search`.")
    nodes = _named(catalog, name, removed=False)
    if not nodes and (removed := _named(catalog, name, removed=True)):
        if not even_removed:
            raise RecipeError(f"'{name}' has been removed. `changes` says when.")
        nodes = removed
    if not nodes:
        raise RecipeError(f"Nothing in the catalog is called '{name}'. Look for it with `search`.")
    if len(nodes) > 1:
        choices = [f"  {node.name} ({node.caption})  {node.urn}" for node in nodes]
        choices[CANDIDATES_SHOWN:] = ["  and more"] if len(nodes) > CANDIDATES_SHOWN else []
        advice = f"'{name}' could mean several things. Give more of its name, or its URN:"
        raise RecipeError("\n".join([advice, *choices]))
    return nodes[0]


def urns_ever(catalog: Catalog, node: Node) -> list[str]:
    """A node's URNs, and that of a removed dbt node which had its name and so was its twin."""
    rows = catalog.index.query(
        "SELECT urn FROM texts JOIN entities USING (id) "
        "WHERE removed AND platform = 'dbt' AND instr(full_names, ?)",
        [f"\n{node.name.casefold()}\n"],
    )
    return [*node.urns, *(urn for (urn,) in rows)]


def _named(catalog: Catalog, name: str, *, removed: bool) -> list[Node]:
    """The best class of match: datasets and dashboards before the rest, then whole names."""
    wanted = name.casefold()
    platform, _, rest = wanted.partition(":")
    rows = catalog.index.query(
        "SELECT urn, type NOT IN ('dataset', 'dashboard') AS minor, "
        "NOT instr(full_names, :whole) AS partial FROM texts JOIN entities USING (id) "
        "WHERE removed = :removed AND type != 'assertion' AND instr(full_names, :end) "
        "ORDER BY minor, partial, urn",
        {"whole": f"\n{wanted}\n", "end": f"{rest or wanted}\n", "removed": removed},
    )
    nodes: dict[str, Node] = {}
    best = None
    for urn, *rank in rows:
        if (best and rank != best) or len(nodes) > CANDIDATES_SHOWN:
            break
        entity = catalog.entity(urn)
        texts = [wanted, rest] if entity.platform.casefold() == platform else [wanted]
        endings = tuple(separator + text for separator in "./" for text in texts if text)
        if any(f".{full_name}".endswith(endings) for full_name in full_names(entity)):
            node = catalog.node(urn)
            if removed or catalog.exists(node):
                nodes[node.urn], best = node, rank
    return list(nodes.values())
