"""Replace a file so that a reader, or a crash, sees either the old content or the new."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import Union

AnyPath = Union[str, Path]


def write_atomically(path: AnyPath, data: bytes, mode: int = 0o644) -> None:
    """Give `path` this content and exactly this mode, or raise OSError and leave it as it was."""
    target = Path(path)
    # The suffix hides the temporary file from readers such as node_exporter, which reads *.prom.
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name[:50]}.", suffix=".tmp")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(draft, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(draft)
        raise
