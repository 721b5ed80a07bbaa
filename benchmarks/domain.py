"""Errors on a folder per class, against a tuned logistic probe on the network's class token.

Every fourth file of each folder trains, and the rest test. The probe gets the float network at
224 × 224 with no token merging, and picks its C by five-fold cross-validation.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler

from common import arguments
from mklkernels.parallel import on_all_cores
from mklvision import Tagger, load_config, read_dataset
from mklvision.pictures.decoding import read_pixels
from mklvision.views.networks import load_network

data = read_dataset(arguments(__doc__, folder="a folder per class").folder)
classes = data.labels.argmax(axis=1)
trains = np.concatenate([np.arange(count) % 4 == 0 for count in np.bincount(classes)])
tagger = Tagger.train(data.take(np.flatnonzero(trains).tolist()))
ours = 1 - tagger.evaluate(data.take(np.flatnonzero(~trains).tolist())).accuracy

config = load_config()
exact = config.network.model_copy(update={"precision": "float32", "merge": False})
X = np.array(
    list(
        on_all_cores(
            lambda p: load_network(exact).describe(read_pixels(p, config.pixels)).summary,
            data.pictures,
        )
    )
)
grid = {
    "standardscaler": [StandardScaler(), Normalizer(), "passthrough"],
    "logisticregression__C": np.logspace(-2, 3, 6),
}
probe = GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000)), grid)
theirs = 1 - probe.fit(X[trains], classes[trains]).score(X[~trains], classes[~trains])
print(f"errors on {(~trains).sum()} pictures: mklvision {ours:.2%}, probe {theirs:.2%}")
print(f"{1 - ours / theirs:.0%} fewer, with {tagger.model.learned.setting}")
