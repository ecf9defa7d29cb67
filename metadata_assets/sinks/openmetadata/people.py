"""Who can own things in OpenMetadata: users, and teams of the type Group."""

import re

from metadata_assets.sinks.openmetadata.client import Client, Json
from metadata_assets.sinks.openmetadata.names import entity_name

_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+")


class People:
    """Matches are exact but for letter case: a near miss would name the wrong person."""

    def __init__(self, client: Client) -> None:
        teams = (("team", t) for t in client.listing("teams") if t.get("teamType") == "Group")
        users = (("user", user) for user in client.listing("users") if not user.get("isBot"))
        self._by_key: dict[tuple[str, str], list[Json]] = {}
        for group in (teams, users):
            for kind, entity in group:
                for key in ("name", "email", "displayName"):
                    if entity.get(key):
                        matches = self._by_key.setdefault((key, entity[key].casefold()), [])
                        matches.append({"id": entity["id"], "type": kind})

    def find(self, *names: str) -> Json | None:
        for key in ("name", "email", "displayName"):
            for name in names:
                matches = self._by_key.get((key, name.casefold()), [])
                if len(matches) == 1 or (matches and key != "displayName"):
                    return matches[0]
        return None


def new_team(name: str, said: Json) -> Json:
    label = {"displayName": said["displayName"]} if "displayName" in said else {}
    return {"name": entity_name(name), "teamType": "Group", **label}


def new_user(name: str, said: Json) -> Json | None:
    """None without an email address, which OpenMetadata requires."""
    email = next(filter(_EMAIL.fullmatch, (said.get("email", ""), name)), None)
    return {**said, "name": entity_name(name).lower(), "email": email} if email else None
