"""anomalib's PatchCore on a data set in MVTec's layout, for `normal.py`. It prints JSON lines.

Run it with the Python of an environment that has anomalib. The settings are anomalib's defaults,
but for the backbone. The coreset is anomalib's too: the same greedy choice in the same projection,
made in batches, which takes a minute on a CPU and not an hour. Training is not timed.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from anomalib.data.utils import read_image
from anomalib.models import Patchcore
from anomalib.models.components import SparseRandomProjection
from sklearn.metrics import roc_auc_score

BACKBONE, RATIOS = "resnet50.a1_in1k", (0.01, 0.1)


def farthest_first(points, count):
    """Return the order of greedy k-centre. Only the farthest points are updated at every step."""
    distances, chosen, fresh = torch.full((len(points),), torch.inf), [0], [0]
    while len(chosen) < count:
        blocks = [torch.cdist(block, points[fresh]).amin(1) for block in points.split(8192)]
        distances = torch.minimum(distances, torch.cat(blocks))
        own, candidates = distances.topk(min(2048, len(points)))
        bar, fresh, near = own[-1], [], points[candidates]
        while own.max() >= bar and len(fresh) < len(near):
            fresh.append(int(candidates[best := own.argmax()]))
            own = torch.minimum(own, (near - near[best]).norm(dim=1))
        chosen += fresh
    return chosen[:count]


@torch.no_grad()
def main(root):
    torch.manual_seed(0)
    module = Patchcore(BACKBONE)
    model, transform = module.model, module.pre_processor.transform

    def run(files):
        for start in range(0, len(files), 8):
            batch = [transform(read_image(f, as_tensor=True)) for f in files[start : start + 8]]
            yield model(torch.stack(batch))

    model.train().feature_extractor.eval()
    patches = torch.vstack(list(run(sorted(root.glob("train/good/*")))))
    model.embedding_store.clear()
    projected = SparseRandomProjection(eps=0.9).fit(patches).transform(patches)
    coreset = patches[farthest_first(projected, int(len(patches) * max(RATIOS)))]
    n_patches, files = len(patches), sorted(root.glob("test/*/*"))
    del patches, projected
    model.eval()
    for ratio in RATIOS:
        model.memory_bank = coreset[: int(n_patches * ratio)]
        wall, cpu = time.perf_counter(), time.process_time()
        scores = np.concatenate([batch.pred_score.numpy() for batch in run(files)])
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        auroc = roc_auc_score([file.parent.name != "good" for file in files], scores)
        print(json.dumps({"ratio": ratio, "auroc": auroc, "wall": wall, "cpu": cpu}), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
