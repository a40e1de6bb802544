"""A web address, with its host in the one spelling that rules are matched against."""

import ipaddress
import re
import socket
from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from ...core.errors import ToolError

_USUAL_PORTS = {"http": 80, "https": 443}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str
    port: int
    target: str  # the path and the query

    @classmethod
    def parse(cls, url: str) -> Self:
        """It looks nothing up: even a question to a name server would carry data out."""
        try:
            parts = urlsplit(url.strip() if "://" in url else f"https://{url.strip()}")
            if parts.scheme in _USUAL_PORTS and "@" not in parts.netloc:
                port = parts.port or _USUAL_PORTS[parts.scheme]
                target = (parts.path or "/") + (parts.query and f"?{parts.query}")
                return cls(parts.scheme, _canonical(parts.hostname or ""), port, target)
        except ValueError:
            pass
        raise ToolError(
            f"{url[:200]!r} cannot be fetched. Give an http or https address with no user name.",
            "bad_arguments",
        )

    @property
    def endpoint(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def authority(self) -> str:
        return self.endpoint.removesuffix(f":{_USUAL_PORTS[self.scheme]}")

    @property
    def is_private(self) -> bool:
        """As far as can be told without a look-up."""
        try:
            ip = ipaddress.ip_address(self.host)
        except ValueError:
            return f".{self.host}".endswith(".localhost")
        if isinstance(ip, ipaddress.IPv6Address):  # it may be a wrapping of an IPv4 address
            if ip.is_site_local:
                return True
            ip = ipaddress.IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.sixtofour or ip
        return not ip.is_global or ip.is_multicast

    def at(self, host: str) -> Self:
        return type(self)(self.scheme, _canonical(host), self.port, self.target)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.authority}{self.target}"


def _canonical(host: str) -> str:
    if ":" in host:
        ip = ipaddress.IPv6Address(host.partition("%")[0])
        return str(ip.ipv4_mapped or ip)
    name = host.encode("idna").decode().lower().removesuffix(".")
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", name):  # a `*` would get into a remembered rule
        raise ValueError(name)
    with suppress(OSError):
        return socket.inet_ntoa(socket.inet_aton(name))  # 2130706433 and 0x7f.1 are 127.0.0.1
    return name
