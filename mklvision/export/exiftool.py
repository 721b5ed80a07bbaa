"""An ExifTool argument file, for keywords that must go inside a picture. We change no picture."""

import os
from collections.abc import Iterable
from pathlib import Path

from mklvision.base.errors import MklvisionError
from mklvision.base.files import replacing

_HEADER = b"# Made by mklvision. Apply it with: exiftool -@ THIS-FILE\n"
_START = b"-charset\nfilename=utf8\n"
_END = b"-execute\n"


class ArgumentFile:
    """A command for each picture. Those of earlier runs, perhaps not applied yet, are kept."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stored = path.read_bytes() if path.exists() else _HEADER
        if not self._stored.startswith(_HEADER):
            raise MklvisionError(f"{path} was not made by mklvision. Move it, or name another.")
        commands = self._stored.removeprefix(_HEADER).split(b"\n" + _END)[:-1]
        named = {command.rpartition(b"\n")[2]: command for command in commands}
        self._commands = {  # without those for pictures that have moved since
            name: command
            for name, command in named.items()
            if name.startswith(b"#[CSTR]") or Path(os.fsdecode(name)).exists()
        }

    def __len__(self) -> int:
        return len(self._commands)

    def set(
        self,
        picture: Path,
        add: Iterable[tuple[str, str]] = (),
        remove: Iterable[tuple[str, str]] = (),
    ) -> None:
        """Replace the picture's command; values are (field, value)."""
        add, remove = list(dict.fromkeys(add)), list(dict.fromkeys(remove))
        # Removing a value before adding it makes the file safe to apply twice.
        lines = [f"-XMP-{field}-={value}" for field, value in (*remove, *add)]
        lines += [f"-XMP-{field}+={value}" for field, value in add]
        name = _argument(os.fsencode(picture.parent.resolve() / picture.name))
        if lines:
            self._commands[name] = _START + b"".join(line.encode() + b"\n" for line in lines) + name
        else:
            self._commands.pop(name, None)

    def save(self) -> None:
        content = _HEADER + b"".join(c + b"\n" + _END for c in self._commands.values())
        if not self._commands:
            self.path.unlink(missing_ok=True)
        elif content != self._stored:
            with replacing(self.path) as temporary:
                temporary.write_bytes(content)


def _argument(name: bytes) -> bytes:
    """Return a file's name as one line, whatever it holds."""
    if b"\n" not in name and b"\r" not in name:
        return name
    return b"#[CSTR]" + name.replace(b"\\", b"\\\\").replace(b"\n", b"\\n").replace(b"\r", b"\\r")
