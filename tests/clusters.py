"""Real Ray clusters on one machine. Each node has a network of its own, from which nothing leaves.

All that uses Ray runs in such a node, never in the test's own process.
"""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from servers import until

HEAD, PORT = "10.77.0.1", 6379
ADDRESS = f"{HEAD}:{PORT}"
MKLVISION = [sys.executable, "-m", "mklapps"]
_SPACES = ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]


def can_isolate():
    tools = all(map(shutil.which, ["unshare", "nsenter", "ip"]))
    probe = [*_SPACES, "ip", "link", "add", "v0", "type", "veth", "peer", "v1"]
    return tools and not subprocess.run(probe, capture_output=True).returncode


class Node:
    """A machine with only loopback, its own processes, and its own home, cache and /tmp/ray."""

    def __init__(self, folder, **variables):
        self.folder = folder
        folder.mkdir()
        (folder / "ray_bootstrap_config.yaml").write_text("{}")
        self.variables = os.environ | variables | {
            "HOME": str(folder), "RAY_TMPDIR": str(folder.parent), "RAY_USAGE_STATS_ENABLED": "0",
            "MKLVISION_CACHE": str(folder / "cache"), "MKLVISION_DATA": str(folder / "data"),
            "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")),
            "AWS_EC2_METADATA_DISABLED": "true",
        }  # fmt: skip
        self._holder = subprocess.Popen([*_SPACES, "sh", "-c", "while :; do sleep 999; done"])
        self.pid = until(psutil.Process(self._holder.pid).children)[0].pid
        until(psutil.Process(self.pid).children)
        (folder / "ray").mkdir()
        (folder.parent / "ray").mkdir(exist_ok=True)
        self.run("mount", "--bind", folder / "ray", folder.parent / "ray")
        self.run("ip", "link", "set", "lo", "up")

    def start(self, *command, variables=None, **options):
        inside = ["nsenter", "--target", str(self.pid), "--net", "--mount", "--pid", "--wd=/"]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        return subprocess.Popen(
            [*inside, *map(str, command)], env=self.variables | (variables or {}), **options
        )

    def run(self, *command, status=0, **options):
        process = self.start(*command, **options)
        out, err = process.communicate(timeout=1500)
        assert process.returncode == status, f"{command}\n{out}\n{err}"
        return subprocess.CompletedProcess(command, status, out, err)

    def daemon(self, *command):
        with (self.folder / "log").open("a") as log:
            return self.start(*command, stdout=log, stderr=log)

    def processes(self):
        space = Path(f"/proc/{self.pid}/ns/pid").readlink()
        found = []
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                if Path(f"/proc/{process.pid}/ns/pid").readlink() == space:
                    found.append((process, " ".join(process.cmdline())))
        return found

    def memory(self):
        """Return the bytes that all its processes take, without what they share."""
        total = 0
        for process, _ in self.processes():
            with suppress(psutil.Error):
                total += process.memory_info().rss - process.memory_info().shared
        return total

    def hide(self, folder):
        self.run("mount", "-t", "tmpfs", "none", folder)

    def kill(self):
        self._holder.kill()
        self._holder.wait()


class Cluster:
    """A head with no CPUs to give, unless `cpus`, and the workers that are added."""

    def __init__(self, stack, folder, cpus, variables):
        self._stack, self._folder, self._count = stack, folder, 0
        self._variables = variables | {"RAY_AUTH_TOKEN": secrets.token_hex(16)}
        self.head = self._node()
        self.head.run(
            "sh",
            "-ec",
            f"ip link add lan type bridge; ip addr add {HEAD}/24 dev lan; ip link set lan up",
        )
        self._ray(self.head, HEAD, cpus, "--head", f"--port={PORT}", "--include-dashboard=false")

    def add_worker(self, cpus=1, cores=None, gpus=0, **variables):
        node, n = self._node(**variables), self._count
        # The head cannot see the node's processes, so the cable is plugged in from outside.
        link = [
            "ip",
            "link",
            "add",
            f"v{n}",
            "netns",
            self.head.pid,
            "type",
            "veth",
            "peer",
            "eth0",
            "netns",
            node.pid,
        ]
        subprocess.run(["nsenter", "--target", str(node.pid), "--net", *map(str, link)], check=True)
        self.head.run("ip", "link", "set", f"v{n}", "master", "lan", "up")
        node.run("sh", "-ec", f"ip addr add 10.77.0.{n}/24 dev eth0; ip link set eth0 up")
        self._ray(
            node, f"10.77.0.{n}", cpus, f"--address={ADDRESS}", f"--num-gpus={gpus}", cores=cores
        )
        return node

    def _node(self, **variables):
        self._count += 1
        node = Node(self._folder / str(self._count), **self._variables | variables)
        self._stack.callback(node.kill)
        return node

    def _ray(self, node, address, cpus, *options, cores=None):
        pinned = ["taskset", "-c", cores] if cores else []
        node.daemon(
            *pinned, Path(sys.executable).with_name("ray"), "start", "--block", *options,
            f"--node-ip-address={address}", f"--num-cpus={cpus}", "--disable-usage-stats",
            "--object-store-memory=1500000000",
        )  # fmt: skip
        until(lambda: "block forever" in (node.folder / "log").read_text(), 90)


@contextmanager
def isolated():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # sockets need short paths
        node = Node(Path(folder, "0"))
        try:
            yield node
        finally:
            node.kill()


@contextmanager
def cluster(cpus=0, **variables):
    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder,
        ExitStack() as stack,
    ):
        yield Cluster(stack, Path(folder), cpus, variables | {"PYTHONUNBUFFERED": "1"})
