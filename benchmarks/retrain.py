"""The whole `train` command from cached views, against the time that extracting them took."""

from common import MKLVISION, arguments, empty_cache, run, seconds
from mklvision import Tagger, load_config
from mklvision.views.networks import load_network

given = arguments(
    __doc__, data="labelled pictures", config="a preset", model="where to keep the model"
)
with empty_cache():
    if "network" in (config := load_config(given.config)).networks:
        load_network(config.network)  # converting it is no part of extraction
    first = seconds(lambda: Tagger.train(given.data, config))
    in_library = seconds(lambda: Tagger.train(given.data, config))
    again, memory = run(
        *MKLVISION, "train", given.data, "-o", given.model, "--config", given.config
    )
extraction = first - in_library
print(f"extraction {extraction:.1f} s; model {given.model.stat().st_size / 1e6:.1f} MB")
print(f"retraining, library {in_library:.1f} s = {in_library / extraction:.3f} of that")
print(f"retraining, command {again:.1f} s = {again / extraction:.3f} of that, in {memory:.2f} GB")
