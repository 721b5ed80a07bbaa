"""VOC `val` mAP of the linear-time path, forced on, against exact kernels."""

from common import arguments
from mklvision import Tagger, load_config

root, config = arguments(__doc__, voc="one year of a VOCdevkit").voc, load_config("fast")
for changes in ({}, {"memory": 1e-9}, {"memory": 1e-9, "landmarks": 1024}):
    training = config.training.model_copy(update=changes)
    tagger = Tagger.train(root, config.model_copy(update={"training": training}))
    print(f"{changes or 'exact'}: {100 * tagger.evaluate(root).map:.2f}")
