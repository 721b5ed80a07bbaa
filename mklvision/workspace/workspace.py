"""`Workspace`: a folder of pictures, its labels, and the tags that are learned from them."""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np

from mklkernels.arrays import Bools, Floats, Ints
from mklvision.base.errors import MklvisionError
from mklvision.base.files import PathLike
from mklvision.base.progress import Progress, silent
from mklvision.base.settings import Config
from mklvision.evaluation.suspects import suspect_labels
from mklvision.labels.answers import YES
from mklvision.labels.hierarchy import ancestors
from mklvision.labels.options import ReadOptions
from mklvision.labels.store import Label, LabelStore
from mklvision.labels.store_file import STORE_SUFFIX
from mklvision.learning.maps import with_maps
from mklvision.model.model import Model
from mklvision.model.names import NameScorer
from mklvision.pictures.decoding import Picture
from mklvision.pictures.finding import find_pictures
from mklvision.search.likeness import StoredViews, most_like
from mklvision.views.described import Described
from mklvision.views.extraction import Extractor
from mklvision.views.presets import load_config
from mklvision.views.sources import Sources
from mklvision.workspace.catalogue import Catalogue
from mklvision.workspace.classifier import TagClassifier, as_model
from mklvision.workspace.importing import collected_notices, read_labelled
from mklvision.workspace.names import NameScores
from mklvision.workspace.space import FeatureSpace, varied
from mklvision.workspace.stores import store_for
from mklvision.workspace.tags import Tag

_PATIENCE = 72  # labels


class Question(NamedTuple):
    """Whether a picture has a tag."""

    digest: str
    tag: str
    probability: float | None
    """None until the tag can give a yes."""
    is_likely: bool
    label: int
    """What a person has said, or 0."""


class Workspace:
    """Indexing starts at once, in the background. Pictures are named by their hashes.

    Its labels are the answers in the user's history that are about its pictures. A tag is learned
    anew when it is next asked for after its labels changed.

    Args:
        folder: The pictures.
        config: A preset's name, a TOML file, or settings.
        store: The file that lists the pictures and keeps a copy of their labels. By default it is
            one in MKLVISION_DATA that belongs to the folder.
    """

    def __init__(
        self, folder: PathLike, config: Config | PathLike = "default", store: PathLike | None = None
    ) -> None:
        settings, self.folder = load_config(config), Path(folder).expanduser().resolve()
        path = store_for(self.folder) if store is None else Path(store).expanduser().absolute()
        if path.suffix != STORE_SUFFIX:
            raise MklvisionError(f"The name of the label store {path} must end in {STORE_SUFFIX}.")
        if not path.exists() and not (self.folder.is_dir() and any(find_pictures(self.folder))):
            raise MklvisionError(f"There are no pictures in {folder}. Name a folder of pictures.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self.store = LabelStore(path, create=True)
        self.store.move_to(self.folder)
        self.catalogue = Catalogue(self.folder, settings, self.store)
        self._tags: dict[str, Tag] = {}
        self._names = NameScores(self.catalogue)
        self._model: tuple[list[TagClassifier], Model] | None = None
        self._lock, self._rng = threading.RLock(), np.random.default_rng(settings.training.seed)

    def close(self) -> None:
        self.catalogue.close()
        self.store.close()

    def label(self, labels: Iterable[Label]) -> None:
        """Store answers, each as (tag, picture, 1 for yes, -1 for no or 0 to forget it)."""
        labels, places = list(labels), self.catalogue.places
        self.catalogue.keep({digest: places[digest] for _, digest, _ in labels if digest in places})
        self.store.label(labels)

    def import_labels(
        self,
        data: PathLike,
        split: str | None = None,
        progress: Progress = silent,
        **reading: Unpack[ReadOptions],
    ) -> tuple[int, list[str]]:
        """Take people's labels from any source that `train` reads, as one action.

        Returns how many, and the notices about what was left out.
        """
        source = Path(data).expanduser().resolve()
        with collected_notices() as notices:
            found = read_labelled(source, split, reading, self.catalogue, progress)
        said, places = found.dataset.human_labels, self.catalogue.places
        labels = [
            (found.dataset.tags[t], found.digests[i], int(said[i, t]))
            for i, t in np.argwhere(said).tolist()
        ]
        self.catalogue.keep(
            {d: places.get(d, p) for d, p in zip(found.digests, found.paths, strict=True)}
        )
        self.store.label(labels, f"importing {len(labels)} labels from {source.name}", source)
        self.catalogue.refresh()
        return len(labels), notices

    def tag(self, name: str) -> Tag | None:
        """Return a tag as it stands, or None while no picture is indexed."""
        if (space := self.catalogue.space) is None:
            return None
        with self._lock:
            return self._with_children(name, space, self.store.tags())

    def _with_children(self, name: str, space: FeatureSpace, all_tags: Sequence[str]) -> Tag:
        own = self._learned(name, space, all_tags)
        below = [self._learned(n, space, all_tags) for n in all_tags if name in ancestors(n)]
        return own.given(below) if below else own

    def _learned(self, name: str, space: FeatureSpace, all_tags: Sequence[str]) -> Tag:
        said, old = self.store.labels(name), self._tags.get(name)
        if old is None or old.space is not space or old.said != said:
            names = self._names.of(name, space, all_tags)
            self._tags[name] = Tag.learn(name, said, space, names, old)
        return self._tags[name]

    def model(self, progress: Progress = silent) -> Model:
        """Return the tags as they stand, as a model. Wrap it in a `Tagger` to save or to use it.

        Args:
            progress: Is told how the tags' maps are learned.
        """
        model, catalogue = self._model_without_maps(), self.catalogue
        return with_maps(model, catalogue.places, {}, catalogue.cache, progress)

    def _model_without_maps(self) -> Model:
        with self._lock:
            if not (tags := self.tags()):
                self._space()
                raise MklvisionError("There is no tag yet. Label a few examples first.")
            space, own = tags[0].space, {tag.name: tag.classifier for tag in tags}
            if self._model is None or list(map(id, self._model[0])) != list(map(id, own.values())):
                cache, config = self.catalogue.cache, space.config
                names = NameScorer.for_tags(list(own), config, cache) if config.names else None
                known = self.catalogue.vocabularies or {}
                vocabularies = {name: known[name] for name in config.used_vocabularies}
                self._model = list(own.values()), as_model(own, space, vocabularies, names)
            return self._model[1]

    def tags(self) -> list[Tag]:
        """Return all the tags, on one and the same space."""
        names, space = self.store.tags(), self.catalogue.space
        with self._lock:
            self._tags = {name: tag for name, tag in self._tags.items() if name in names}
            return [self._with_children(name, space, names) for name in names] if space else []

    def next_tag(self, current: str | None = None) -> str | None:
        """Return the tag that a batch would help most, or None if all are good enough.

        The `current` one stays the answer until it is good, or has had a few batches more.
        """
        effort = self.store.counts()
        for name in sorted(effort, key=lambda n: sum(effort[n]) - _PATIENCE * (n == current)):
            # As it last stood will do: relearning every tag would hold up each batch.
            tag = self._tags.get(name) or self.tag(name)
            if not (tag and tag.estimate and tag.estimate.is_good):
                return name
        return None

    def sample(self, count: int, without: Collection[str] = ()) -> list[str]:
        """Return a varied sample. Before enough pictures are indexed, it is a random one."""
        space = self.catalogue.space
        if space is not None and (
            len(space) - len(without) > 2 * count or not self.catalogue.is_busy
        ):
            return self._present(space, lambda free: varied(space, free, count, self._rng), without)
        digests = filter(None, map(self.catalogue.identify, self.catalogue.files))
        return list(dict.fromkeys(islice((d for d in digests if d not in without), count)))

    def suggestions(
        self, name: str, count: int, without: Collection[str] = (), like: str | None = None
    ) -> list[Question]:
        """Return the pictures to label next for a tag, or the unlabelled ones `like` an example."""
        if (tag := self.tag(name)) is None:
            return []

        def choose(free: Bools) -> Ints:
            if like is None:
                return tag.suggestions(free, count, self._rng)
            among = free & (tag.labels == 0)
            return self._most_like(like, tag.space, tag.classifier.weights, among, count)

        return [
            _question(tag, tag.space.rows[d]) for d in self._present(tag.space, choose, without)
        ]

    def doubtful(self, count: int, without: Collection[tuple[str, str]] = ()) -> list[Question]:
        """Return what to review, the most doubtful first, `without` some (tag, picture)."""
        found = []
        for tag in self.tags():
            values = tag.doubts()
            left_out = (*self.catalogue.gone, *(d for name, d in without if name == tag.name))
            values[[tag.space.rows[d] for d in left_out if d in tag.space.rows]] = 0
            found += [(values[r], tag, r) for r in np.argsort(-values)[:count] if values[r] > 0]
        return [_question(tag, row) for _, tag, row in sorted(found, key=lambda f: -f[0])[:count]]

    def suspects(self, count: int, without: Collection[tuple[str, str]] = ()) -> list[Question]:
        """Return the labels that are most likely wrong, `without` some (tag, picture)."""
        gone = self.catalogue.gone
        found = (
            suspect_labels(self._model_without_maps(), count + len(without) + len(gone))
            if self.tags()
            else []
        )
        return [
            Question(digest, tag, p, p >= 0.5, label)
            for digest, tag, label, p in found
            if (tag, digest) not in without and digest not in gone
        ][:count]

    def tags_of(self, digests: Sequence[str]) -> list[list[str]]:
        """Return each picture's yeses, a person's or the model's."""
        tags = self.tags()
        return [
            [t.name for t in tags if d in t.space.rows and t.decisions[t.space.rows[d]] == YES]
            for d in digests
        ]

    def having(self, names: Sequence[str]) -> list[str]:
        """Return the pictures with a yes for all these tags, the likeliest first."""
        tags, gone = [tag for tag in self.tags() if tag.name in names], self.catalogue.gone
        if not tags:
            space = None if names else self.catalogue.space
            return [digest for digest in (space.digests if space else ()) if digest not in gone]
        rows = np.flatnonzero(np.all([tag.decisions == YES for tag in tags], axis=0))
        order = np.argsort(-np.array([tag.scores[rows] for tag in tags]).min(axis=0))
        return [d for row in rows[order] if (d := tags[0].space.digests[row]) not in gone]

    def like(self, example: str | Picture, count: int, having: Sequence[str] = ()) -> list[str]:
        """Return the pictures most like an example, by the mean of the tags' kernels."""
        tags = self.tags()
        space = tags[0].space if tags else self._space()
        learned = [tag.classifier.weights for tag in tags if tag.classifier.beta.any()]
        weights = np.mean([w / w.sum() for w in learned or [space.prior]], axis=0)
        among = np.all([tag.decisions == YES for tag in tags if tag.name in having], axis=0)
        return self._present(
            space, lambda free: self._most_like(example, space, weights, free & among, count), ()
        )

    def _most_like(
        self, example: str | Picture, space: FeatureSpace, weights: Floats, among: Bools, count: int
    ) -> Ints:
        catalogue, digests, rows = self.catalogue, space.digests, np.flatnonzero(among)
        sources = Sources(space.config, catalogue.cache)
        extractor = Extractor(sources, catalogue.vocabularies or {}, space.views)
        pictures = StoredViews(
            extractor, len(space.views), lambda row: (digests[row], catalogue.places[digests[row]])
        )
        views = extractor.cached(example) if isinstance(example, str) else {}
        if len(views) < len(space.views):
            views = self._describe(example).views
        found = most_like(
            views, space.basis.kernels, dict(zip(space.views, weights.tolist(), strict=True)),
            pictures, rows, space.closeness(space.locate(views), weights)[rows], count,
        )  # fmt: skip
        return np.array(list(found), np.int64)

    def judge(self, picture: str | Picture) -> dict[str, tuple[float, int]]:
        """Return each tag's probability and decision for any picture, the likeliest first."""
        views = self._describe(picture).views
        if not (able := [tag.name for tag in self.tags() if tag.can_tag]):
            return {}
        outputs = (model := self._model_without_maps()).apply([views])
        p = model.probabilities(outputs.scores)
        said = zip(p[0].tolist(), model.policy.decide(p, outputs.too_far)[0].tolist(), strict=True)
        ranked = sorted(zip(model.tags, said, strict=True), key=lambda pair: -pair[1][0])
        return {name: each for name, each in ranked if name in able}

    def features(self, picture: str | Picture, space: FeatureSpace) -> Floats:
        """Return the place in the space of a picture given by hash, as a `Path` or in memory."""
        if isinstance(picture, str) and picture in space.rows:
            return np.asarray(space.X[space.rows[picture]])
        return space.locate(self._describe(picture).views)

    def _describe(self, picture: str | Picture) -> Described:
        self._space()
        result = self.catalogue.describe(
            self.catalogue.places[picture] if isinstance(picture, str) else picture
        )
        if result.error is not None:
            raise MklvisionError(f"That picture cannot be read: {result.error}.")
        return result

    def _space(self) -> FeatureSpace:
        if self.catalogue.space is None:
            raise MklvisionError("No picture is indexed yet. Try again in a moment.")
        return self.catalogue.space

    def _present(
        self, space: FeatureSpace, choose: Callable[[Bools], Ints], without: Collection[str]
    ) -> list[str]:
        """Choose among the pictures that are not left out, and not known to be gone."""
        free = np.ones(len(space), bool)
        left_out = (*without, *self.catalogue.gone)
        free[[space.rows[digest] for digest in left_out if digest in space.rows]] = False
        return [space.digests[row] for row in choose(free)]


def _question(tag: Tag, row: int) -> Question:
    p, digest = float(tag.probabilities[row]), tag.space.digests[row]
    return Question(digest, tag.name, p if tag.can_tag else None, p >= 0.5, int(tag.labels[row]))
