"""What the server takes, and the refusals past that."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    megabytes: int = 512
    """Of one request."""
    files: int = 256
    megapixels: int = 250
    queue: int = 512
    """Pictures that may wait."""
    tags: int = 100
    """That one request may name."""


class Refusal(Exception):
    """An answer with an HTTP status, and a sentence that says what to do."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status
