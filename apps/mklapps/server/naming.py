"""Taggers that are made from names while the server runs.

A process of its own embeds the names. onnxruntime holds the interpreter lock for over a second as
it loads the text tower, which would make `/health` miss Label Studio's limit.
"""

import multiprocessing
import threading
from collections import OrderedDict
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection
from queue import Empty, SimpleQueue

from mklapps.server.limits import Refusal
from mklapps.server.processes import start_process
from mklvision import MklvisionError, Tagger
from mklvision.base import Config, key_of
from mklvision.labels import match_tags

_KEPT, _MOST_WAITING = 64, 16
_IDLE_SECONDS = 600  # then the process ends, and frees the text tower's memory

_Order = tuple[Config, dict[str, str], Future[Tagger]]


def reads_names(tagger: Tagger) -> bool:
    """Tell whether tagging by name takes only a network that this tagger runs anyway."""
    return tagger.model.config.names and "image_text" in tagger.model.needed_config.networks


def from_names(config: Config, names: Mapping[str, str]) -> Tagger:
    """Like `Tagger.from_names`, with settings that may hold goals for other tags."""
    goals = config.decisions.tags
    own = {tag: goals[tag] for tag in match_tags(goals, names)}
    decisions = config.decisions.model_copy(update={"tags": own})
    return Tagger.from_names(names, config.model_copy(update={"decisions": decisions}))


class NamedTaggers:
    def __init__(self) -> None:
        self._known: OrderedDict[str, Future[Tagger]] = OrderedDict()
        self._orders: SimpleQueue[_Order] = SimpleQueue()
        self._lock = threading.Lock()
        threading.Thread(target=self._work, daemon=True).start()

    def get(self, config: Config, names: Mapping[str, str]) -> Future[Tagger]:
        """Return at once. `names` are tags, each with a description that may be empty."""
        key = key_of(config.model_dump_json(), list(names.items()))
        with self._lock:
            known = self._known.get(key)
            if known is None or (known.done() and known.exception()):
                if self._orders.qsize() >= _MOST_WAITING:
                    raise Refusal(503, "Too many new tags are waiting. Send these again shortly.")
                self._known[key] = known = Future()
                known.set_running_or_notify_cancel()  # it is shared, so no caller may cancel it
                self._orders.put((config, dict(names), known))
            self._known.move_to_end(key)
            if len(self._known) > _KEPT:
                self._known.popitem(last=False)
            return known

    def _work(self) -> None:
        while True:
            config, names, answer = self._orders.get()
            try:
                ours, theirs = multiprocessing.Pipe()
                with ours, suppress(Empty):
                    with theirs:
                        start_process(_answer_orders, theirs)
                    while True:
                        ours.send((config, names))
                        if isinstance(made := ours.recv(), Tagger):
                            answer.set_result(made)
                        else:
                            answer.set_exception(MklvisionError(made))
                        config, names, answer = self._orders.get(timeout=_IDLE_SECONDS)
            except EOFError, OSError:
                answer.set_exception(
                    MklvisionError("The process that reads names has stopped. Try again.")
                )


def _answer_orders(orders: Connection) -> None:
    with suppress(EOFError, ConnectionError):
        while True:
            config, names = orders.recv()
            made: Tagger | str
            try:
                made = from_names(config, names)
            except (MklvisionError, OSError) as error:
                made = str(error)
            orders.send(made)
