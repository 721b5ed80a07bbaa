"""What the check against a real Label Studio and its replay share."""

import re
from pathlib import Path

from samples import TAGS
from servers import jpeg, until

RECORDING = Path(__file__).parent / "fixtures" / "label-studio.json"
SERVER_TOKEN = "the-servers-token"
PICTURES = {f"{TAGS[i % 3]}{i}.jpg": jpeg(TAGS[i % 3], i, (96, 128)) for i in range(36)}


def tag_of(address):
    return re.search(r"([a-z]+)\d+\.jpg", address)[1]


def wait_for_training(server, project):
    until(lambda: not server.get(f"/v1/label-studio/{project}").json()["training"], 300)
