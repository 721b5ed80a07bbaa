"""The rate of `annotate` on 12-megapixel JPEGs, against VOC's small photos, with `default`.

Each large one is a mosaic of 64 photos at quality 92, so that it has a camera file's detail.
"""

import shutil

import numpy as np
from PIL import Image

from common import MKLVISION, arguments, empty_cache, run
from mklvision import read_dataset

COUNT = 200

given = arguments(__doc__, voc="one year of a VOCdevkit", model="a model of the default preset")
photos, rng = read_dataset(given.voc, "val").pictures, np.random.default_rng(0)
with empty_cache() as folder:
    small, large = folder / "small", folder / "large"
    small.mkdir()
    large.mkdir()
    picture = Image.new("RGB", (4000, 3000))
    for i in range(COUNT):
        shutil.copy(photos[i], small)
        for k in range(64) if i == 0 else rng.choice(64, 4):
            with Image.open(rng.choice(photos)) as photo:
                picture.paste(photo.resize((500, 375)), (k % 8 * 500, k // 8 * 375))
        picture.save(large / f"{i}.jpg", quality=92)
    run(*MKLVISION, "annotate", given.model, photos[-1])  # converts the network
    times = [run(*MKLVISION, "annotate", given.model, place)[0] for place in (small, large)]
    size = np.mean([path.stat().st_size for path in large.iterdir()]) / 1e6
    print(f"small {COUNT / times[0]:.1f} a second; large, of {size:.1f} MB, {COUNT / times[1]:.1f}")
    print(f"ratio {times[0] / times[1]:.2f}")
