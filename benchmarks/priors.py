"""Fit the factors of `learning/priors.py` on VOC `train`: python priors.py VOC2007 [PRESETS]

A third of `train` is the collection, and the examples come from the rest. The 20 tags are dealt
into pairs three times, with 12, 4 and 30 examples each, and every pair is learned with and without
the collection. A logistic model is then fitted to all tags' scores on the collection. `default`
gives the factors for tags with a fitting name, and `fast` those for tags without. These must tell
from the collection how common they are, so they also meet one that is rich in the pair.

A tag counts as at most 30 true pictures, so that `person` does not decide. Names alone are fitted
on all of `train`, with no weights.
"""

import logging
import sys
from contextlib import closing
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression

from common import keep_tokens, voc_splits
from mklvision import Dataset, Tagger, load_config, read_dataset
from mklvision.base.cache import Cache
from mklvision.learning import priors
from mklvision.model.cues import CONSTANT, LIKENESS, MKL, NAME
from mklvision.model.scoring import extractor_for


def terms(model, pictures, wanted):
    """Return the `wanted` terms of the score, each for every picture and tag."""
    with closing(Cache()) as cache:
        views = [result.views for result in map(extractor_for(model, cache).describe, pictures)]
    zero, found = 0 * model.learned.mix, []
    for term in wanted:
        mix, ceiling = zero + np.eye(4)[:, [term]], zero + 1e9 * np.eye(4)[:, [CONSTANT]]
        alone = replace(model, learned=replace(model.learned, mix=mix, ceiling=ceiling))
        found.append(alone.apply(views).scores if model.learned.mix[term].any() else 0)
    return found


def learned(prior, data, config, collection=None):
    """Return a model, and the arguments that it gave to the function `prior`."""
    with patch.object(priors, prior, wraps=getattr(priors, prior)) as spy:
        model = Tagger.train(data, config, collection=collection).model
    return model, spy.call_args.args


def examples_alone(data, config, pictures):
    model, (names, typical) = learned("from_examples", data, config)
    s, z, u = terms(model, pictures, [MKL, NAME, LIKENESS])
    more = {"name": z, "typical name": names.typical} if config.names else {}
    return {"mkl": s, "likeness": u, "typical likeness": typical} | more


def with_collection(data, config, pictures):
    model, (names, levels) = learned("from_collection", data, config, pictures)
    (s, z), (middle, spread, typical, gap) = terms(model, pictures, [MKL, NAME]), levels
    more = {"name": z, "typical name": names.typical} if config.names else {"gap": gap}
    return {"mkl": (s - middle) / spread, "lead": (typical - middle) / spread} | more


def rich_in(collection, columns):
    """Return the pictures that have these tags, and half as many others."""
    has = (collection.labels[:, columns] > 0).any(axis=1)
    return collection.take(np.flatnonzero(has | (np.cumsum(~has) <= has.sum() / 2)).tolist())


def table(features, y, most=30):
    """Return X, y and weights, with a row for each picture and tag whose label is known."""
    X = np.stack(np.broadcast_arrays(*features.values(), y)[:-1], axis=-1)
    weights = np.minimum(1, most / (y > 0).sum(axis=0))
    return X[y != 0], y[y != 0], np.broadcast_to(weights, y.shape)[y != 0]


def show(title, features, parts):
    X, y, weights = map(np.concatenate, zip(*parts, strict=True))
    fit = LogisticRegression(C=100, tol=1e-8, solver="newton-cholesky").fit(X, y, weights)
    factors = (f"{v:+.2f} {name}" for name, v in zip(features, fit.coef_[0], strict=True))
    print(f"{title}:", *factors, f"{fit.intercept_[0]:+.2f}", flush=True)


def main(root, presets="default,fast"):
    keep_tokens()
    logging.disable(logging.WARNING)
    whole, (train, test) = read_dataset(root, "train"), voc_splits(root, "train")
    (z,) = terms(Tagger.from_names(whole.tags).model, whole.pictures, [NAME])
    show("from_names", ["name"], [table({"name": z}, whole.labels, np.inf)])
    for preset in presets.split(","):
        config, rng, tables = load_config(preset), np.random.default_rng(0), {}
        for count in (12, 4, 30):
            for columns in rng.permutation(20).reshape(10, 2):
                picks = [rng.permutation(np.flatnonzero(train.labels[:, t] > 0)) for t in columns]
                picks = [pick[:count] for pick in picks]
                rows, tags = np.unique(np.concatenate(picks)), [train.tags[t] for t in columns]
                labels = np.array([np.isin(rows, pick) for pick in picks], np.int8).T
                data = Dataset([train.pictures[i] for i in rows], tags, labels, complete=False)
                runs = [(examples_alone, test), (with_collection, test)]
                runs += [] if config.names else [(with_collection, rich_in(test, columns))]
                for evidence, collection in runs:
                    features = evidence(data, config, collection.pictures)
                    part = table(features, collection.labels[:, columns])
                    tables.setdefault((evidence.__name__, *features), []).append(part)
        for (prior, *features), parts in tables.items():
            show(f"{prior}, {preset}", features, parts)


if __name__ == "__main__":
    main(*sys.argv[1:])
