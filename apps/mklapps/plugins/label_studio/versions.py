"""A folder with the successive versions of a model, of which one is in use. See docs/formats.md."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from mklvision import MklvisionError, Tagger
from mklvision.base import replacing
from mklvision.evaluation import Comparison

KEPT = 10


class Version(BaseModel):
    number: int
    made: datetime
    pictures: int
    tags: list[str]
    map: float | None
    """Cross-validated. None if no tag has an example."""
    fingerprint: str


class VersionHistory(BaseModel):
    format_version: int = 1
    versions: list[Version] = []
    """The last is in use."""
    made: int = 0
    """How many there have been. No number is given twice."""
    labels: str = ""
    """A hash of the labels that were last trained on."""
    outcome: str = "Nothing has been trained yet."
    since: dict[str, datetime | None] | None = None
    """When each tag was first offered to people; None if it always was."""


class Versions:
    def __init__(self, folder: Path) -> None:
        self.folder, self._file = folder, folder / "history.json"

    def history(self) -> VersionHistory:
        if not self._file.exists():
            return VersionHistory()
        try:
            history = VersionHistory.model_validate_json(self._file.read_bytes())
        except ValidationError as error:
            raise MklvisionError(f"{self._file} is damaged. Delete it to start anew.") from error
        if history.format_version > 1:
            raise MklvisionError(f"{self._file} was made by a newer mklvision. Upgrade mklvision.")
        return history

    @property
    def current(self) -> Version | None:
        return next(reversed(self.history().versions), None)

    def path(self, version: Version) -> Path:
        return self.folder / f"version-{version.number}.mklv"

    @contextmanager
    def changing(self) -> Iterator[VersionHistory]:
        """Yield the history to change, which one process at a time does."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / "lock"):
            history = self.history()
            before = list(history.versions)
            yield history
            with replacing(self._file) as path:
                path.write_text(history.model_dump_json(indent=1), "utf-8")
            for version in before:
                if version not in history.versions:
                    self.path(version).unlink(missing_ok=True)

    def offer(
        self, tagger: Tagger, against: Comparison | None, labels: str = "", tolerance: float = 0
    ) -> str:
        """Put a tagger in use unless it lost by more than `tolerance`. Return what happened."""
        quality = tagger.expected_quality()
        figures = f"{100 * quality.map:.1f} mAP"
        if against is not None:
            figures = f"{100 * against.new:.1f} mAP against {100 * against.old:.1f}"
        figures += f" on {quality.pictures} held-out pictures"
        if (mean := None if math.isnan(quality.map) else quality.map) is None:
            figures = "it goes by names, as no tag has an example"
        if boxed := len(tagger.model.boxes):
            figures += f", with people's boxes on {boxed}"
        with self.changing() as history:
            history.labels = labels
            if against and not against._replace(old=against.old - tolerance).is_no_worse:
                history.outcome = f"Kept the old model, as the new one was worse: {figures}."
                return history.outcome
            history.made += 1
            version = Version(
                number=history.made, made=datetime.now(UTC), pictures=quality.pictures,
                tags=tagger.tags, map=mean, fingerprint=tagger.model.fingerprint,
            )  # fmt: skip
            tagger.save(self.path(version))
            history.versions = [*history.versions, version][-KEPT:]
            history.outcome = f"Version {version.number} is in use: {figures}."
            return history.outcome

    def roll_back(self) -> str:
        """Drop the version in use for the one before it. Return what happened."""
        with self.changing() as history:
            if not history.versions:
                raise MklvisionError("There is no trained model to roll back. Label some pictures.")
            dropped = history.versions.pop().number
            now = f"version {history.versions[-1].number}" if history.versions else "the start"
            history.outcome = f"Rolled back from version {dropped} to {now}."
            return history.outcome
