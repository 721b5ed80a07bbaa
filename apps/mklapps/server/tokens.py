"""The server's own token. It is kept, so that clients go on working after a restart."""

import os
import secrets
from pathlib import Path

from mklvision import MklvisionError
from mklvision.base import data_folder


def token_file() -> Path:
    return data_folder() / "server-token"


def stored_token() -> str | None:
    return token_file().read_text("ascii").strip() if token_file().exists() else None


def made_token() -> str:
    """Return the stored token, after making one if there is none."""
    if token := stored_token():
        return token
    token, path = secrets.token_urlsafe(32), token_file()
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(token + "\n")
    return token


def checked(token: str, name: str) -> str:
    """Refuse what no header can carry, before a library quotes it in an error."""
    token = token.strip()
    if not token or not all("!" <= character <= "~" for character in token):
        raise MklvisionError(f"{name} must be ASCII text without blanks. Copy it again.")
    return token
