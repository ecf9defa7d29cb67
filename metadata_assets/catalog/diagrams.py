"""Lineage as text for Mermaid and Graphviz."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from metadata_assets.catalog.lineage import Step, Walk

_MERMAID_SYNTAX = re.compile(r"[^\w .,+/()-]|(?<![^\W_])_|_(?![^\W_])")


@dataclass(frozen=True)
class Arrow:
    upstream: int
    downstream: int
    jobs: tuple[str, ...]


def flatten(walks: Sequence[Walk]) -> tuple[list[Step], list[Arrow]]:
    """Each place once, starting with the root, and arrows between their positions."""
    places = {walks[0].root.place: walks[0].root}
    for walk in walks:
        for step in walk.steps:
            places.setdefault(step.place, step)
    numbers = {place: number for number, place in enumerate(places)}
    arrows: dict[Arrow, None] = {}
    for walk in walks:
        for step in walk.steps:
            assert step.parent
            near, far = numbers[step.parent.place], numbers[step.place]
            ends = (near, far) if walk.direction == "downstream" else (far, near)
            arrows[Arrow(*ends, tuple(job.name for job in step.jobs))] = None
    return list(places.values()), list(arrows)


def mermaid(walks: Sequence[Walk]) -> str:
    def text(words: str) -> str:
        return _MERMAID_SYNTAX.sub(lambda match: f"#{ord(match[0])};", _one_line(words))

    places, arrows = flatten(walks)
    lines = ["flowchart LR"]
    for number, step in enumerate(places):
        lines.append(f'  n{number}["{text(step.name)}<br>{text(step.node.caption)}"]')
    for arrow in arrows:
        label = f'|"{text(", ".join(arrow.jobs))}"|' if arrow.jobs else ""
        lines.append(f"  n{arrow.upstream} -->{label} n{arrow.downstream}")
    return "\n".join([*lines, "  style n0 stroke-width:3px"])


def dot(walks: Sequence[Walk]) -> str:
    def text(words: str) -> str:
        return _one_line(words).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")

    places, arrows = flatten(walks)
    lines = ["digraph lineage {", "  rankdir=LR", "  node [shape=box]"]
    for number, step in enumerate(places):
        lines.append(f'  n{number} [label="{text(step.name)}\\n{text(step.node.caption)}"]')
    for arrow in arrows:
        label = f' [label="{text(", ".join(arrow.jobs))}"]' if arrow.jobs else ""
        lines.append(f"  n{arrow.upstream} -> n{arrow.downstream}{label}")
    return "\n".join([*lines, "  n0 [penwidth=3]", "}"])


def _one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
