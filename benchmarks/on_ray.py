"""Ray against threads on the same two cores, the driver's cost, and the sharded solver.

Needs root: every Ray runs in network namespaces of its own.
"""

import json
import os
import shutil
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))


def work(model, voc, address, job):
    """Time 800 new photos. Start-up is left out, by doing the same to 200 others first."""
    from mklvision import Tagger, read_dataset

    tagger, data = Tagger.load(model), read_dataset(voc)
    for rows in (range(800, 1000), range(800)):
        start = time.perf_counter()
        if job == "train":
            Tagger.train(data.take(rows), "fast", ray=address or None)
        else:
            tagger.annotate(data.take(rows).pictures, ray=address or None)
    return time.perf_counter() - start


def driver(model, voc):
    """Return the driver's CPU time a picture, with workers that answer from their cache."""
    from mklvision import Tagger, read_dataset, write_annotations

    tagger, photos = Tagger.load(model), read_dataset(voc).pictures[:100]
    tagger.annotate(photos, ray="local")
    (folder := Path.home() / "copies").mkdir()
    for i in range(10_000):
        shutil.copy(photos[i % 100], folder / f"{i}.jpg")
    start = time.process_time()
    write_annotations(tagger.stream(folder, ray="local"), Path.home() / "tags.parquet")
    return (time.process_time() - start) / 10_000


def shards(address):
    import pickle

    import numpy as np
    import psutil

    from mklkernels import Features, solve
    from mklkernels.solvers.placing import placed
    from mklvision import on_ray
    from mklvision.cluster import shards

    rng, n, widths = np.random.default_rng(0), 66_000, [768] * 10
    y = np.where(np.arange(n) < n // 8, 1, -1)
    X = rng.standard_normal((n, 7680), np.float32)
    X[y > 0] += (rng.normal(size=7680) * np.repeat(np.geomspace(0.12, 0.005, 10), 768)).astype("f")
    X *= 768**-0.5
    features, start = Features.from_matrix(X, widths), time.perf_counter()
    alone = solve(features, y, loss="squared_hinge", C=0.5)
    found = {"GB": X.nbytes / 1e9, "alone": time.perf_counter() - start}
    os.environ["MKLVISION_WORKER_GB"], sizes, ask = "1", {}, shards._Proxy.__call__

    def measuring(proxy, name, *given):
        wait = ask(proxy, name, *given)

        def answer():
            sizes.setdefault(name, []).append(len(pickle.dumps((given, result := wait()))))
            return result

        return answer

    shards._Proxy.__call__ = measuring
    with on_ray(address):
        held = placed(features)
        solve(held, y, loss="squared_hinge", tol=0.5)  # compiles
        sizes.clear()
        start = time.perf_counter()
        solution = solve(held, y, loss="squared_hinge", C=0.5)
        found |= {"sharded": time.perf_counter() - start, "shards": len(held.shards)}
        actors = [p for p in psutil.process_iter() if "_Holder" in "".join(p.cmdline())]
        peaks = [Path(f"/proc/{p.pid}/status").read_text().split("VmHWM:")[1] for p in actors]
    return found | {
        "peak GB of a worker": max(int(text.split()[0]) for text in peaks) * 1024 / 1e9,
        "of which in Ray's object store": max(
            int(t.split("RssShmem:")[1].split()[0]) for t in peaks
        )
        * 1024
        / 1e9,
        "objectives": [alone.objective, solution.objective],
        "gaps": [alone.gap, solution.gap],
        "rounds": [alone.n_iter, solution.n_iter],
        "calls and bytes of each": {name: [len(s), max(s)] for name, s in sizes.items()},
    }


def main():
    from clusters import ADDRESS, cluster, isolated
    from common import arguments

    given = arguments(__doc__, model="a model with the fast preset", voc="VOC2007")

    def on(node, *call):
        call = [str(c.resolve()) if isinstance(c, Path) else c for c in call]
        return json.loads(node.run(sys.executable, Path(__file__).resolve(), "--", *call).stdout)

    for job in ("annotate", "train"):
        times = []
        for address in ("", "local"):
            with isolated() as node:
                times.append(on(node, "work", given.model, given.voc, address, job))
        print(f"{job}: threads {times[0]:.1f} s, Ray {times[1] / times[0]:.2f}x")
    with isolated() as node:
        print(f"The driver: {1000 * on(node, 'driver', given.model, given.voc):.2f} ms a picture")
    times = []
    for cores in ("0", "01"):
        with cluster() as made:
            for core in cores:
                made.add_worker(cores=core)
            times.append(on(made.head, "work", given.model, given.voc, ADDRESS, "annotate"))
    print(f"One worker {times[0]:.1f} s, two {times[0] / times[1]:.2f}x as fast")
    with isolated() as node:
        print(on(node, "shards", "local"))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--"]:
        print(json.dumps(globals()[sys.argv[2]](*sys.argv[3:])))
    else:
        main()
