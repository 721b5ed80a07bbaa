"""Fit the factors of `learning/priors.py` on VOC `train`: python priors.py VOC2007 [ROUNDS]

In each round the 20 tags are dealt into pairs, with 4, 12 or 30 examples each, and every pair is
learned with and without the collection. A logistic model is fitted to all tags' scores on pictures
that were no examples. A tag counts as at most 30 true pictures, so that `person` does not decide.
"""

import logging
import sys
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from common import keep_tokens, voc_splits
from mklvision import Dataset, Tagger
from mklvision.base.cache import Cache
from mklvision.learning import priors
from mklvision.model.scoring import extractor_for

seen = {}


def noting(function):
    def run(*arguments):
        seen[function.__name__] = arguments
        return function(*arguments)

    return run


def terms(model, pictures):
    """Return MKL's score, the name's and the likeness, each for every picture and tag."""
    extractor, found = extractor_for(model, Cache()), []
    views = [extractor.describe(picture).views for picture in pictures]
    for unit in np.eye(4)[:3, :, None]:
        mix, ceiling = unit + 0 * model.learned.mix, 0 * model.learned.mix + [[0], [0], [0], [1e9]]
        learned = replace(model.learned, mix=mix, ceiling=ceiling)
        has_term = (model.learned.mix * unit).any()
        found.append(replace(model, learned=learned).apply(views).scores if has_term else 0)
    return found


def main(root, rounds="3"):
    keep_tokens()
    logging.disable(logging.WARNING)
    priors.from_examples = noting(priors.from_examples)
    priors.from_collection = noting(priors.from_collection)
    (train, test), rng, tables = voc_splits(root, "train"), np.random.default_rng(0), {}
    for count in np.resize([12, 4, 30], int(rounds)):
        for columns in rng.permutation(20).reshape(10, 2):
            picks = [
                rng.permutation(np.flatnonzero(train.labels[:, t] > 0))[:count] for t in columns
            ]
            rows, tags = np.unique(np.concatenate(picks)), [train.tags[t] for t in columns]
            labels = np.array([np.isin(rows, pick) for pick in picks], np.int8).T
            data = Dataset([train.pictures[i] for i in rows], tags, labels, complete=False)
            s, z, u = terms(Tagger.train(data).model, test.pictures)
            names, typical_u = seen["from_examples"]
            nameless = {"mkl": s, "likeness": u, "typical likeness": typical_u}
            found = {"examples": nameless}
            found["examples, name"] = nameless | {"name": z, "typical name": names.typical}
            s, z, _ = terms(Tagger.train(data, collection=test.pictures).model, test.pictures)
            names, (middle, spread, typical, gap) = seen["from_collection"]
            nameless = {"mkl": (s - middle) / spread, "lead": (typical - middle) / spread}
            found["collection"] = nameless | {"gap": gap}
            found["collection, name"] = nameless | {"name": z, "typical name": names.typical}
            found["name"] = {"name": z}
            y = test.labels[:, columns]
            weights = np.broadcast_to(np.minimum(1, 30 / (y > 0).sum(axis=0)), y.shape)[y != 0]
            for kind, features in found.items():
                X = np.stack(np.broadcast_arrays(*features.values(), y)[:-1], axis=-1)[y != 0]
                tables.setdefault((kind, *features), []).append((X, y[y != 0], weights))
    for (kind, *features), parts in tables.items():
        fit = LogisticRegression(C=100, max_iter=1000).fit(
            *map(np.concatenate, zip(*parts, strict=True))
        )
        factors = (f"{v:+.2f} {name}" for name, v in zip(features, fit.coef_[0], strict=True))
        print(f"{kind}:", *factors, f"{fit.intercept_[0]:+.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
