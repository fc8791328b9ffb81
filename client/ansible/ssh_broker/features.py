"""The parts of the plugin that a change in Ansible can turn off, each by itself."""
import contextlib
import os
from typing import Iterator

from ansible import constants
from ansible.errors import AnsibleError
from ansible.utils.display import Display

from .compat import RELEASE


def warn(text: str) -> None:
    # Display.warning would be hidden along with an unchanged task's result.
    Display().display(f"[WARNING]: {text}", color=constants.COLOR_WARN, stderr=True)


class OneWarning:
    """For a whole run, if it is made before Ansible forks for its tasks."""

    def __init__(self) -> None:
        # Whichever fork reads the one byte in this pipe gives the warning.
        self.right_to_warn, writer = os.pipe()
        os.write(writer, b".")
        os.close(writer)

    def give(self, text: str) -> None:
        if os.read(self.right_to_warn, 1):
            warn(f"ssh-broker: {text}")


class Feature:
    def __init__(self, name: str, consequence: str) -> None:
        self.name, self.consequence = name, consequence
        self.obstacle, self.warning = "", OneWarning()

    def turn_off(self, obstacle: str) -> None:
        self.obstacle = obstacle
        self.warning.give(f"{self.name} cannot work with {RELEASE} ({obstacle}). {self.consequence}")

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        """For code that has no effect on a host. An error ends the block, and the task goes on."""
        try:
            yield
        except AnsibleError as error:
            self.obstacle = str(error)  # a fault in the play, which Ansible will meet and report by itself
        except Exception as error:
            self.turn_off(f"{type(error).__name__}: {error}")


COPIES_BETWEEN_HOSTS = Feature(
    "copies between hosts", "A delegated synchronize that needs the target's password fails."
)
FAST = Feature("--fast", "Tasks run the ordinary way.")
MARKED_CALLS = Feature("inventory names", "`broker status` shows addresses, and a rule's shims may show in facts.")
OWN_VARS_PLUGINS = Feature("your own vars plugins", "Name their folders in ANSIBLE_VARS_PLUGINS.")
SHARED_IMPORTS = Feature("--fast's packing of modules", "The first use of each module is slower.")
FOLDER_COPIES = Feature("--fast's copy of a folder", "Each file takes a further round trip.")
