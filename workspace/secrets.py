"""Which files hold secrets, going by their names."""

import os
import re
from contextlib import suppress
from pathlib import Path

SECRET_FOLDERS = frozenset({".ssh", ".aws", ".gnupg", ".kube"})
_ALWAYS = (
    r"\.env(rc|[._-].*)?|.*\.env|id_(rsa|dsa|ecdsa|ed25519)([._-].*)?|.*\.(p12|pfx|jks|keystore|ppk)"
    r"|\.(netrc|pypirc|pgpass|git-credentials)|credentials(\.json)?"
)
# These are as often a public certificate or plain settings, so their content decides.
_SOMETIMES = r".*\.(pem|key)|\.npmrc"
_NAME = re.compile(f"(?:{_ALWAYS})|(?P<sometimes>{_SOMETIMES})", re.IGNORECASE | re.DOTALL)
_HARMLESS_ENDINGS = (".example", ".sample", ".template", ".dist", ".pub")
_PUBLIC = re.compile(rb"-----BEGIN (CERTIFICATE|PUBLIC KEY|PGP PUBLIC)")
_PRIVATE = re.compile(rb"PRIVATE KEY|_auth|_password")


def has_secret_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and not name.lower().endswith(_HARMLESS_ENDINGS)


def holds_secrets(path: Path) -> bool:
    if not SECRET_FOLDERS.isdisjoint(path.parts):
        return True
    if not has_secret_name(path.name) or os.path.isdir(path):  # a virtualenv may be called .env
        return False
    if (match := _NAME.fullmatch(path.name)) and match["sometimes"] and os.path.isfile(path):
        with suppress(OSError), path.open("rb") as file:
            start = file.read(1 << 20)
            may_be_public = path.name == ".npmrc" or _PUBLIC.search(start)
            return bool(_PRIVATE.search(start)) or not may_be_public
    return True
