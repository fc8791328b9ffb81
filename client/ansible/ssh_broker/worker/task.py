"""One run of Ansible's wrapper, in a fork of the worker."""
import os
import random
import signal
import sys
import time
from types import ModuleType
from typing import Any, Dict, NamedTuple

from .archives import Importer


class Task(NamedTuple):
    wrapper: bytes
    variables: Dict[str, str]
    importer: Importer
    output: int
    errors: int

    def run(self) -> None:
        """Makes this process what `python <wrapper` would be. It then ends as any program does."""
        os.setsid()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # A cancelled module still removes its temporary files.
        signal.signal(signal.SIGHUP, lambda *_: sys.exit(128 + signal.SIGHUP))
        for source, target in (self.output, 1), (self.errors, 2):
            os.dup2(source, target)
            os.close(source)
        for name, value in self.variables.items():
            os.environb[name.encode()] = value.encode("utf-8", "surrogateescape")
        time.tzset()
        random.seed()
        importer: Any = self.importer
        sys.meta_path.insert(0, importer)
        sys.argv[:] = [""]
        main = sys.modules["__main__"] = ModuleType("__main__")
        main.__file__ = "<stdin>"
        exec(compile(self.wrapper, "<stdin>", "exec", dont_inherit=True), vars(main))
