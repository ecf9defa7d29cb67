"""Topic names, as Pulsar spells them."""

import re
from typing import NamedTuple
from urllib.parse import quote

DOMAINS = ("persistent", "non-persistent")

_PARTITION = re.compile(r"-partition-[0-9]+\Z")
_SYSTEM_TOPIC = re.compile(
    r".*/(__change_events|__transaction_buffer_snapshot(_segments|_indexes)?)"
    r"|.*__transaction_pending_ack"
    r"|pulsar/system/(transaction_coordinator_assign|__transaction_log_.*|resource-usage)"
)


class Topic(NamedTuple):
    domain: str
    namespace: str  # with its tenant: "public/default"
    local_name: str
    partitioned: bool = False

    @classmethod
    def parse(cls, name: str, *, partitioned: bool = False) -> "Topic | None":
        domain, _, rest = name.partition("://")
        # The names of Pulsar 1.x have a cluster between the tenant and the namespace.
        *namespace, local_name = rest.split("/", 3)
        if domain not in DOMAINS or len(namespace) < 2 or not local_name:
            return None
        return cls(domain, "/".join(namespace), local_name, partitioned)

    @property
    def name(self) -> str:
        return f"{self.domain}://{self.namespace}/{self.local_name}"

    @property
    def tenant(self) -> str:
        return tenant_of(self.namespace)

    @property
    def path(self) -> str:
        """For a URL. Brokers decode it as a form, so even `+` is escaped."""
        return f"{quote(self.namespace)}/{quote(self.local_name, safe='')}"

    @property
    def name_without_partition(self) -> str:
        return _PARTITION.sub("", self.name)

    @property
    def is_system(self) -> bool:
        return bool(_SYSTEM_TOPIC.fullmatch(self.name_without_partition.partition("://")[2]))


def tenant_of(namespace: str) -> str:
    return namespace.partition("/")[0]
