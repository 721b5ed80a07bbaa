"""How far one model's answers on VOC val differ between the processor and the GPU's back end.

Without a GPU, torch runs on the processor and imitates one: it holds every value at half precision,
and sums matrix products in float32.
"""

import numpy as np
import torch
from sklearn.metrics import average_precision_score

from common import arguments
from mklvision import Tagger, read_dataset, use_device
from mklvision.base.device import CPU, TORCH_CPU, current_device
from mklvision.views.networks import torch_session

given = arguments(__doc__, model="a model trained on VOC train", voc="the VOC2007 folder")
tagger, val = Tagger.load(given.model), read_dataset(given.voc, "val")

if (device := current_device()) == CPU:
    device, program, linear = TORCH_CPU, torch_session._Program, torch.nn.functional.linear
    torch_session._Program = lambda graph, where, _: program(graph, where, torch.float16)
    torch.nn.functional.linear = lambda *values: linear(*(x.float() for x in values)).half()

labels, decisions, chances = val.labels[:, [val.tags.index(tag) for tag in tagger.tags]], [], []
for name in (CPU, device):
    use_device(name)
    annotations = tagger.annotate(val.pictures)
    decisions.append(np.array([[a.decisions[tag] for tag in tagger.tags] for a in annotations]))
    chances.append(np.array([[a.probabilities[tag] for tag in tagger.tags] for a in annotations]))
    known, yes = labels != 0, decisions[-1] == "yes"
    columns = zip(labels.T, chances[-1].T, known.T, strict=True)
    mean = np.mean([average_precision_score(y[k] > 0, p[k]) for y, p, k in columns])
    right = (yes & (labels > 0)).sum()
    print(
        f"{name}: mean AP {100 * mean:.2f}, yes at precision {right / (yes & known).sum():.3f} "
        f"and recall {right / (labels > 0).sum():.3f}"
    )
same, shown = decisions[0] == decisions[1], (np.array(decisions) != "no").any(axis=0)
print(f"Equal: {same.mean():.2%} of all decisions, {same[shown].mean():.1%} of those not both no.")
print(f"Yes against no: {(~same & (np.array(decisions) != 'review').all(axis=0)).sum()}")
