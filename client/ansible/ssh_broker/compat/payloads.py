"""What Ansible sends for a module: a Python wrapper, around a zip file of the module and all that it imports."""
import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import re
from pathlib import Path
from typing import Any, Callable, Optional

from ansible import constants

# Each release names and quotes it differently, but it is always assigned on a line of its own, and a zip file's base64
# starts with these letters. The module's arguments are on one line, so they cannot pass for it.
ARCHIVE = re.compile(rb'''\n *\w+ ?= ?(?:"""|["'])(UEsDB[A-Za-z0-9+/=]+)''')


def find_archive(payload: bytes) -> Optional[tuple[int, int]]:
    """Where the zip file's text starts and ends."""
    found = ARCHIVE.search(payload)
    return found.span(1) if found else None


class KnownImports:
    """Stands for what ModuleDepFinder found in a file. For anything but those sets, it parses the file after all."""

    def __init__(self, sets: dict[str, Any], find: Callable[[], Any]) -> None:
        vars(self).update(sets, find=find)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.find(), name)


def share_imports() -> None:
    """To pack a module, Ansible parses every file that it imports, and most are the same for each module. Its forks
    cannot share what they found, so this keeps that in the run's temporary folder. Before 2.21, Ansible parses a file
    where we cannot step in."""
    from ansible.executor import module_common

    stock = module_common.ModuleDepFinder
    if list(inspect.signature(stock).parameters)[:2] != ["module_fqn", "module_data"]:
        return
    folder = Path(constants.DEFAULT_LOCAL_TMP, "ssh-broker-imports")
    folder.mkdir()

    def find(*words: Any, **named: Any) -> Any:
        module_common.ModuleDepFinder = stock  # the class finds itself by this name
        try:
            return stock(*words, **named)
        finally:
            module_common.ModuleDepFinder = recall_or_find

    def recall_or_find(*words: Any, **named: Any) -> Any:
        path = folder / hashlib.sha256(repr([words, named]).encode()).hexdigest()
        if path.exists():
            return KnownImports(pickle.loads(path.read_bytes()), functools.partial(find, *words, **named))
        found = find(*words, **named)
        with contextlib.suppress(OSError, pickle.PicklingError):
            remember(found, path)
        return found

    module_common.ModuleDepFinder = recall_or_find


def remember(found: Any, path: Path) -> None:
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_bytes(pickle.dumps({name: value for name, value in vars(found).items() if isinstance(value, set)}))
    draft.replace(path)
