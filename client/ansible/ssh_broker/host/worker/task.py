"""One run of Ansible's wrapper, in a fork of the worker."""
import atexit
import contextlib
import gc
import io
import os
import random
import signal
import sys
import time
from types import ModuleType
from typing import Any, Dict, NamedTuple

from .archives import Importer, is_ansibles
from .staleness import forget_what_was_cached
from .streams import Streams

# The wrapper's name for its zip file's text, which would take longer to compile than all the rest.
ARCHIVE_NAME = "_ssh_broker_archive"


class Task(NamedTuple):
    head: bytes  # of the wrapper, up to its zip file's text
    archive: str
    tail: bytes
    variables: Dict[str, str]
    importer: Importer
    streams: Streams

    def run(self) -> None:
        """Makes this process what `python <wrapper` would be, to its end."""
        self.take_over()
        quote = self.head[-3:] if self.head.endswith(b'"""') else self.head[-1:]
        wrapper = b"%s%s + %s + %s%s" % (self.head, quote, ARCHIVE_NAME.encode(), quote, self.tail)
        status = execute(wrapper, {ARCHIVE_NAME: self.archive})
        tidy_up()
        os._exit(status)

    def take_over(self) -> None:
        os.setsid()
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        signal.signal(signal.SIGHUP, hang_up)
        self.streams.take_in_task()
        for name, value in self.variables.items():
            os.environb[name.encode()] = value.encode("utf-8", "surrogateescape")
        time.tzset()
        random.seed()
        forget_what_was_cached()
        importer: Any = self.importer
        sys.meta_path.insert(0, importer)
        sys.argv[:] = [""]


def hang_up(*_: object) -> None:
    """A cancelled module still removes its temporary files, and no further signal interrupts that."""
    signal.signal(signal.SIGHUP, lambda *_: None)
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    sys.exit(128 + signal.SIGHUP)


def execute(wrapper: bytes, names: Dict[str, str]) -> int:
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(names, __file__="<stdin>")
    try:
        exec(compile(wrapper, "<stdin>", "exec", dont_inherit=True), vars(main))
    except SystemExit as ending:
        if ending.code is None or isinstance(ending.code, int):
            return (ending.code or 0) & 0xFF
        print(ending.code, file=sys.stderr)
        return 1
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
        return 1
    return 0


def tidy_up() -> None:
    """What can be seen of Python's own exit. Freeing the worker's every object would take as long as most modules."""
    if "threading" in sys.modules:
        getattr(sys.modules["threading"], "_shutdown")()
    atexit._run_exitfuncs()
    files = [item for item in gc.get_objects() if issubclass(type(item), (io.TextIOWrapper, io.BufferedIOBase))]
    for file in [*files, sys.stdout, sys.stderr]:
        with contextlib.suppress(Exception):
            file.flush()
    del files
    # So that what their globals hold is finalised, such as a temporary file.
    for name in sorted(filter(is_ansibles, sys.modules), reverse=True):
        parent, _, child = name.rpartition(".")
        getattr(sys.modules.get(parent), "__dict__", {}).pop(child, None)
        del sys.modules[name]
    gc.collect()
