"""How a transformer is told what to add: lists of URNs, and rules that choose among them."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Annotated

from pydantic import AfterValidator, Field

from metadata_assets.common.options import OneOrMany, Options, Regex
from metadata_assets.model.urns import PREFIX, entity_type, simple_urn

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)


def _urn_of(*kinds: str) -> AfterValidator:
    def check(urn: str) -> str:
        if not re.match(f"{PREFIX}({'|'.join(kinds)}):.", urn.strip()):
            forms = " or ".join(f"{PREFIX}{kind}:ID" for kind in kinds)
            raise ValueError(f"'{urn}' is not looked up by name. Write its URN: {forms}")
        return urn.strip()

    return AfterValidator(check)


def _domain(given: str) -> str:
    """A URN, or a name that is still to be looked up."""
    given = given.strip()
    if not given or (given.startswith("urn:") and entity_type(given) != "domain"):
        raise ValueError(f"'{given}' is no domain. Write its name, or its URN: {PREFIX}domain:ID")
    return simple_urn("domain", given) if _UUID.fullmatch(given) else given


OwnerUrns = Annotated[list[Annotated[str, _urn_of("corpuser", "corpGroup")]], OneOrMany]
TagUrns = Annotated[list[Annotated[str, _urn_of("tag")]], OneOrMany]
TermUrns = Annotated[list[Annotated[str, _urn_of("glossaryTerm")]], OneOrMany]
Domains = Annotated[list[Annotated[str, AfterValidator(_domain)]], OneOrMany]

_RULES = (
    "For each regular expression, matched from the start of a URN or a field's path, what to add."
)


class _Pattern(Options):
    rules: dict[Regex, list[str]]
    first_match_only: bool = Field(True, description="Stop at the first rule that matches.")

    @cached_property
    def _compiled(self) -> list[tuple[Callable[[str], object], list[str]]]:
        return [(re.compile(rule).match, urns) for rule, urns in self.rules.items()]

    def urns_for(self, entity: str) -> list[str]:
        matching = (urns for matches, urns in self._compiled if matches(entity))
        if self.first_match_only:
            return next(matching, [])
        return [urn for urns in matching for urn in urns]


class OwnerPattern(_Pattern):
    rules: dict[Regex, OwnerUrns] = Field({}, description=_RULES)


class TagPattern(_Pattern):
    rules: dict[Regex, TagUrns] = Field({}, description=_RULES)


class TermPattern(_Pattern):
    rules: dict[Regex, TermUrns] = Field({}, description=_RULES)


class DomainPattern(_Pattern):
    rules: dict[Regex, Domains] = Field({}, description=_RULES)
