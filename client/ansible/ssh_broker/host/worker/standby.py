"""A fork of the worker that is made ready before its task comes, while that is still on its way."""
import base64
import contextlib
import io
import json
import os
import zipfile
from typing import Dict, Optional

from . import frames
from .archives import NOWHERE, Archive, CommonCode, Importer
from .streams import Streams
from .task import Task


class Standby:
    """Each side goes on from the constructor, and `pid` says which one it is."""

    def __init__(self, streams: Streams) -> None:
        self.streams = streams
        reader, writer = os.pipe()
        self.pid = os.fork()
        self.orders = writer if self.pid else reader
        os.close(reader if self.pid else writer)
        if self.pid:
            streams.keep_in_worker()

    def give(self, order: frames.Frame) -> bool:
        """False if it has died, and so has not begun."""
        with contextlib.suppress(BrokenPipeError), open(self.orders, "wb") as pipe:
            pipe.write(frames.encode(*order))
            pipe.flush()
            return True
        return False

    def dismiss(self) -> None:
        os.close(self.orders)
        self.reap()

    def reap(self) -> None:
        self.streams.close_workers_ends()
        os.waitpid(self.pid, 0)

    def await_task(self, archives: Dict[str, Archive], common: CommonCode) -> Optional[Task]:
        """Nothing if it is dismissed."""
        with open(self.orders, "rb") as pipe:
            order = frames.take(bytearray(pipe.read()))
        if not order:
            return None
        archive = archives[order.fields["archive"]]
        importer = Importer(archive, common.modules_for(archive))
        return Task(order.blobs[0], archive.text, order.blobs[1], order.fields["variables"], importer, self.streams)


def rehearse(archive: Archive, common: CommonCode) -> None:
    """A fork copies each page of memory when it first touches it. This touches many that every task does."""
    Importer(archive, common.modules_for(archive)).relocate(NOWHERE)
    with zipfile.ZipFile(io.BytesIO(base64.b64decode(archive.text)), "a") as file:
        file.writestr(zipfile.ZipInfo("rehearsal"), json.dumps({}))
    for module, _, _ in common.modules.values():
        list(vars(module).items())
