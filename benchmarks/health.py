"""/health while a project trains and 8 clients upload. A stand-in plays Label Studio."""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np

from common import arguments, empty_cache, serving

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from servers import stand_in

given = arguments(__doc__, model="a model", photos="a folder of JPEGs")
photos, when = sorted(given.photos.glob("*.jpg")), "2026-01-01T00:00:00Z"
config = (
    '<View><Image name="i" value="$image"/><Choices name="c" toName="i">'
    '<Choice value="a"/><Choice value="b"/></Choices></View>'
)
results = [[{"from_name": "c", "value": {"choices": [tag]}}] for tag in "ab"]
tasks = [
    {
        "id": i,
        "data": {"image": f"/data/upload/{i}"},
        "annotations": [{"result": results[i % 2], "updated_at": when}],
    }
    for i in range(200)
]


def answer(request):
    if request.path.startswith("/data/"):
        return 200, {}, photos[-1 - int(request.path.rpartition("/")[2])].read_bytes()
    project = {"id": 1, "created_at": when, "label_config": config}
    return 200, {}, json.dumps(tasks if "export" in request.path else project).encode()


os.environ["LABEL_STUDIO_API_KEY"] = "key"
with (
    empty_cache() as scratch,
    stand_in(answer) as studio,
    serving(given.model, "--label-studio", studio.address) as server,
    ThreadPoolExecutor(8) as pool,
):
    event = {"action": "START_TRAINING", "project": {"id": 1}}
    httpx.post(f"http://127.0.0.1:{server.port}/webhook", json=event, trust_env=False)
    pool.map(lambda path: server.annotate(path.read_bytes()), photos[:400])
    begin, waits = time.perf_counter(), []
    while not any("mAP" in file.read_text() for file in scratch.glob("data/*/*/history.json")):
        time.sleep(0.1)
        start = time.perf_counter()
        server.ask("GET", "/health")
        waits.append(1000 * (time.perf_counter() - start))
print(
    f"In {time.perf_counter() - begin:.0f} s: median {np.median(waits):.0f} ms, at most "
    f"{max(waits):.0f}"
)
