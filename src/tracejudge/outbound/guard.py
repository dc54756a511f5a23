"""Which addresses an outgoing call may reach.

Loopback and private addresses are allowed, because self-hosted judges live there. What is
refused is where clouds hand a machine its own credentials.
"""

import re
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from tracejudge.domain.errors import Invalid

_METADATA = [
    ip_network("100.100.100.200/32"),  # Alibaba Cloud
    ip_network("168.63.129.16/32"),  # Azure
    ip_network("192.0.0.192/32"),  # Oracle Cloud
    ip_network("fd00:ec2::/32"),  # AWS
    ip_network("fd20:ce::254/128"),  # Google Cloud
]
_NAT64 = ip_network("64:ff9b::/96")

# Narrow on purpose: whatever passes has the same host for every URL parser.
_PLAIN_URL = re.compile(r"https?://([\w.-]+|\[[0-9a-f:.]+\])(:\d+)?([/?][!-~]*)?", re.I | re.A)


def address_allowed(address: str) -> bool:
    """Whether a connection may be made to this IP address."""
    ip = _unwrapped(ip_address(address))
    return not (ip.is_link_local or ip.is_multicast or any(ip in block for block in _METADATA))


def _unwrapped(ip: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one stands for, if it does."""
    if isinstance(ip, IPv4Address):
        return ip
    if ip in _NAT64:
        return IPv4Address(ip.packed[-4:])
    return ip.ipv4_mapped or ip.sixtofour or ip


def check_url(url: str) -> None:
    """Refuse a URL that could never be called, so that its author hears of it on saving."""
    try:
        parts = urlsplit(url)
        (parts.hostname or "").encode("idna")  # as the resolver will: it refuses "a..b"
        plain = _PLAIN_URL.fullmatch(url) and parts.port != 0
    except ValueError:
        plain = False
    if not plain:
        # The URL is not quoted: it may hold a password.
        raise Invalid(
            "The URL must look like https://host[:port][/path], with no user name or password."
        )
    try:
        allowed = address_allowed(parts.hostname or "")
    except ValueError:  # a name: its addresses are checked on connecting
        return
    if not allowed:
        raise Invalid(f"{parts.hostname} is a link-local or cloud metadata address.")
