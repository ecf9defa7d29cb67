"""The `search` command."""

from typing import Any

from metadata_assets.catalog import search as catalog_search
from metadata_assets.cli.asking import current_catalog, filled_store, first, one_line, print_json
from metadata_assets.cli.terminal import say

LINE_WIDTH = 96


def search(text: str, limit: int, *, as_json: bool) -> None:
    with current_catalog(filled_store()) as catalog:
        hits, truncated = first(catalog_search.search(catalog, text), limit)
        results: list[dict[str, Any]] = [
            catalog.summary(hit.node)
            | {
                "description": hit.node.description,
                "tags": catalog.names(hit.node.labels),
                "score": hit.score,
                "matches": hit.matches,
            }
            for hit in hits
        ]
    if as_json:
        print_json({"results": results, "truncated": truncated})
        return
    for hit, result in zip(hits, results, strict=True):
        say(one_line(f"{hit.node.name} ({hit.node.caption})"), "bold")
        if hit.node.description:
            say(one_line(hit.node.description, LINE_WIDTH), indent=1)
        for place, names in {"owners": result["owners"], **hit.matches}.items():
            if names:
                say(one_line(f"{place}: {', '.join(names)}", LINE_WIDTH), indent=1)
        say(one_line(hit.node.urn), "dim", 1)
    if truncated:
        say("There are more. Add a word, or raise --limit.", "yellow")
    elif not hits:
        say(one_line(f"Nothing in the catalog matches '{text}'."))
