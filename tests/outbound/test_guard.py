"""The guard is a pure function: nothing here makes a connection."""

import pytest

from tracejudge.domain.errors import Invalid
from tracejudge.outbound.guard import address_allowed, check_url


@pytest.mark.parametrize(
    "address",
    [
        "169.254.169.254",
        "169.254.170.2",
        "fe80::1",
        "fe80::1%eth0",
        "::ffff:169.254.169.254",
        "64:ff9b::a9fe:a9fe",
        "2002:a9fe:a9fe::",
        "fd00:ec2::254",
        "100.100.100.200",
        "168.63.129.16",
        "224.0.0.1",
    ],
)
def test_link_local_and_metadata_addresses_are_refused(address):
    assert not address_allowed(address)


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1", "::1", "10.1.2.3", "192.168.1.9", "100.64.0.7", "fd12::1", "203.0.113.5"],
)
def test_loopback_private_and_public_addresses_are_allowed(address):
    assert address_allowed(address)


@pytest.mark.parametrize(
    "url",
    ["http://localhost:8080", "https://a.example/api/", "http://[::1]:1/v1?v=2", "http://my_llm"],
)
def test_plain_urls_pass(url):
    check_url(url)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "localhost:8080",
        "ftp://a.example",
        "https://user:hunter2@a.example",
        "https://a.example\\@b.example",
        "https://a.example#@b.example",
        "https://a.example:99999",
        "https://a.example/a b",
        "https://a.example\n",
        "http://[:]",
        "http://gpu..box",
        f"http://{'a' * 64}.example",
        "http://169.254.169.254/",
        "http://[fe80::1]",
    ],
)
def test_other_urls_are_refused_without_being_quoted(url):
    with pytest.raises(Invalid) as refusal:
        check_url(url)
    assert "hunter2" not in str(refusal.value)
