"""Which secrets may be sent where. Only an operator ties a secret to a host; a rule never does."""

import ipaddress
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import urlsplit

TYPESAFE_KEY = "TYPESAFE_API_KEY"
OPENAI_KEY = "OPENAI_API_KEY"
AZURE_KEY = "AZURE_OPENAI_API_KEY"
OPENROUTER_KEY = "OPENROUTER_API_KEY"
# Not LANGSMITH_API_KEY: wherever applications trace to tracejudge, that holds tracejudge's key.
GATEWAY_KEY = "LANGSMITH_GATEWAY_API_KEY"

# Azure has no entry, because anyone can make a resource under its domain.
USUAL_HOSTS: dict[str, tuple[str, ...]] = {
    TYPESAFE_KEY: ("api.typesafe.ai",),
    OPENAI_KEY: ("api.openai.com",),
    GATEWAY_KEY: ("gateway.smith.langchain.com",),
    OPENROUTER_KEY: ("openrouter.ai",),
}
_BASE_URL_SETTINGS = {
    TYPESAFE_KEY: ("TRACEJUDGE_JEV_BASE_URL", "TYPESAFE_BASE_URL"),
    GATEWAY_KEY: ("TRACEJUDGE_GATEWAY_BASE_URL",),
}
_INTERNAL_SUFFIXES = (".internal", ".local", ".localhost", ".svc")
_PORTS = {"http": 80, "https": 443}


def host_allowed(url: str, hosts: Iterable[str]) -> bool:
    """Whether the URL is at one of `hosts`: each a `host` (any port), a `host:port` or a URL.

    A host on the internet is reached by HTTPS alone, unless it was tied as an http:// URL.
    """
    return any(_is_at(url, host) for host in hosts)


@lru_cache(maxsize=1024)  # every call to a judge asks
def _is_at(url: str, host: str) -> bool:
    try:
        target = urlsplit(url)
        port = target.port or _PORTS.get(target.scheme)
        tied = urlsplit(host if "://" in host else f"//{host}")
        tied_port = tied.port or _PORTS.get(tied.scheme, port)
    except ValueError:
        return False
    usual_scheme = target.scheme if _is_internal(target.hostname or "") else "https"
    same_scheme = (tied.scheme or usual_scheme) == target.scheme
    same_place = (tied.hostname, tied_port) == (target.hostname, port)
    return bool(tied.hostname) and same_scheme and same_place


def _is_internal(hostname: str) -> bool:
    try:
        return not ipaddress.ip_address(hostname).is_global
    except ValueError:
        return "." not in hostname or hostname.endswith(_INTERNAL_SUFFIXES)


def operator_hosts(name: str) -> tuple[str, ...]:
    """Where the operator lets this secret go: its usual hosts, and those in the environment.

    TRACEJUDGE_SECRET_HOSTS reads `NAME=host,host:port;OTHER=host`.
    """
    hosts = list(USUAL_HOSTS.get(name, ()))
    hosts += (os.environ[v] for v in _BASE_URL_SETTINGS.get(name, ()) if os.environ.get(v))
    current = None
    ties = re.sub(r"\s+=", "=", os.environ.get("TRACEJUDGE_SECRET_HOSTS", ""))
    for entry in re.split(r"[\s,;]+", ties):
        named, _, host = entry.rpartition("=")
        current = named or current
        if current == name and host:
            hosts.append(host)
    return tuple(hosts)


async def environment_secrets(name: str, url: str) -> str | None:
    """A `SecretLookup` on the environment. A variable that is tied to no host is never read."""
    if not host_allowed(url, operator_hosts(name)):
        return None
    return os.environ.get(name, "").strip() or None
