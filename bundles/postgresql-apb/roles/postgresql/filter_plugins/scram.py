"""The filter scram, which turns a password into the verifier that PostgreSQL stores for it (RFC 5803)."""

from __future__ import annotations

import hashlib
import hmac
import os
from base64 import b64encode
from collections.abc import Callable

ITERATIONS = 4096


def scram(password: str) -> str:
    salt = os.urandom(16)
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, ITERATIONS)
    stored_key = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    server_key = hmac.digest(salted, b"Server Key", "sha256")
    return f"SCRAM-SHA-256${ITERATIONS}:{b64encode(salt).decode()}${b64encode(stored_key).decode()}:{b64encode(server_key).decode()}"


class FilterModule:
    def filters(self) -> dict[str, Callable[[str], str]]:
        return {"scram": scram}
