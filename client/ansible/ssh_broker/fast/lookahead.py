"""Guesses the next `stat` of a folder's `copy`, which has two modules for each file: a `stat`, and then one that acts.

That `stat` travels with the module before it, and the worker runs the two in Ansible's own order. Its result is used
only if Ansible then asks for exactly that, so a wrong guess costs one `stat` and changes nothing.
"""
import os
from typing import Iterator, Optional

from .. import compat
from .connection import Outcome

COPY_ACTIONS = "copy", "ansible.builtin.copy", "ansible.legacy.copy"
STAT = "ansible.legacy.stat"


def files_under(folder: str) -> Iterator[str]:
    """In Ansible's order. It ends at a symbolic link, as what Ansible does with one depends on the task."""
    for parent, folders, files in os.walk(folder):
        for path in (os.path.join(parent, name) for name in files):
            if os.path.islink(path):
                return
            yield os.path.relpath(path, folder)
        if any(os.path.islink(os.path.join(parent, name)) for name in folders):
            return


class Lookahead:
    def __init__(self, action: compat.Action) -> None:
        self.action = action
        self.names: Optional[Iterator[str]] = None  # of the files still to come, once the first is known
        self.destination = ""
        self.guess: Optional[compat.ModuleCall] = None
        self.answer: Optional[Outcome] = None  # to that guess

    def take_answer(self, call: compat.ModuleCall) -> Optional[Outcome]:
        """For every module that the action asks for, since any other could outdate the answer."""
        answer, self.answer = self.answer, None
        if call.module_name != STAT or self.action.task.action not in COPY_ACTIONS:
            return None
        was_guessed = self.guess is not None and self.guess.arguments == call.arguments
        if self.names is None:
            self.begin(str(call.arguments["path"]))
        elif not was_guessed:
            self.names = iter(())
        name = next(self.names or iter(()), None)
        self.guess = call.with_arguments(path=self.destination + name) if name else None
        return answer if was_guessed else None

    def begin(self, first_path: str) -> None:
        names = files_under(self.action.find_file(str(self.action.task.args.get("src") or "")))
        first = next(names, None)
        is_folders_first = first is not None and first_path.endswith("/" + first)
        self.names = names if is_folders_first else iter(())
        self.destination = first_path.removesuffix(first or "")

    def follower_of(self, call: compat.ModuleCall) -> Optional[compat.ModuleCall]:
        return None if call.module_name == STAT else self.guess
