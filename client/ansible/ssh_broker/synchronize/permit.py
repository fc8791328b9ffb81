"""What a synchronize task allows on its target, which is all that its grant will."""
import os
import re
from typing import Any, Callable

from ansible.module_utils.parsing.convert_bool import boolean

from ..hosts import Unavailable
from .rsync_opts import Option, as_list, is_ssh, options_of, own_remote_shell, remote_program

# Gives a word as the module's host expands it, and the module's working folder there.
Expander = Callable[[str], tuple[str, str]]

CHANGES_ROUTE = re.compile(r"(^| )-[46ACTqvx]*[plJF]|(\b|-o)(?i:port|user|hostname|proxy\w+)[ =]")
# The module's switches: the rsync option that each gives, and its default.
SWITCHES = {
    "archive": ("--archive", True),
    "checksum": ("--checksum", False),
    "copy_links": ("--copy-links", False),
    "delay_updates": ("--delay-updates", True),
    "delete": ("--delete-after", False),
    "existing_only": ("--existing", False),
    "partial": ("--partial", False),
}
PARTS_OF_ARCHIVE = "recursive", "links", "perms", "times", "owner", "group"


def is_pull(arguments: dict[str, Any]) -> bool:
    return bool(arguments.get("mode") == "pull")


def options_from_switches(arguments: dict[str, Any]) -> list[str]:
    """Those that the daemon must be told of. The module puts them before rsync_opts."""

    def is_on(name: str, default: bool) -> bool:
        return default if arguments.get(name) is None else bool(boolean(arguments[name], strict=False))

    options = [option for name, (option, default) in SWITCHES.items() if is_on(name, default)]
    parts = [f"--{'' if is_on(part, is_on('archive', True)) else 'no-'}{part}" for part in PARTS_OF_ARCHIVE]
    return options + parts + (["--hard-links"] if arguments.get("link_dest") else [])


def expands_on_source(option: Option) -> bool:
    """Only where the source cannot add an option that way."""
    if option.name == "--remote-option":
        return "=" in str(option.value).partition("$")[0]
    return option.names_path


class SourceValues:
    """Ansible expands `$NAME` anywhere in a word of the module's command, and `~` at its start, on the module's host.

    The grant gets the results beforehand, so that rsync there has no say in them. Most tasks need no question.
    """

    def __init__(self, ask: Expander, is_for_shell: bool = False) -> None:
        """With --old-args, a path goes to the target's shell as it is."""
        self.ask, self.is_for_shell = ask, is_for_shell

    def value_of(self, word: str) -> str:
        value = self.ask(word)[0]
        if self.is_for_shell and value != word and not re.fullmatch(r"(?!-)[\w./+@:,=-]*", value):
            raise Unavailable(f"the source's {word} is more than a plain word, which --old-args would give to a shell")
        return value

    def expand(self, text: str, starts_word: bool = False) -> str:
        pattern = r"\$\w+|\$\{[^}]*\}" + (r"|^~[^/$]*" if starts_word else "")
        return re.sub(pattern, lambda found: self.value_of(found[0]), text)

    def absolute(self, path: str) -> str:
        """As the module makes a link_dest."""
        path = self.expand(path, starts_word=True)
        return os.path.normpath(path if os.path.isabs(path) else os.path.join(self.ask(".")[1], path))

    def option(self, option: Option) -> str:
        if option.value is None or not expands_on_source(option):
            return option.word()
        return option._replace(value=self.expand(option.value, option.value_is_own_word)).word()


def permit(task: Any, arguments: dict[str, Any], expand: Expander) -> dict[str, Any]:
    """`arguments` are the module's, where the action has put a host before the task's path."""
    remote = "src" if is_pull(arguments) else "dest"
    path = str(task.args[remote])
    if path.startswith(":") or not str(arguments[remote]).endswith(":" + path):
        raise Unavailable(f"{path} is not a plain path on the target")
    shell = own_remote_shell(arguments)
    if shell is not None and (not is_ssh(shell) or CHANGES_ROUTE.search(shell)):
        raise Unavailable("its rsync_opts choose a remote shell with a route of its own")
    is_for_shell = any(option.name == "--old-args" for option in options_of(arguments))
    source = SourceValues(expand, is_for_shell)
    options = options_from_switches(arguments) + [source.option(option) for option in options_of(arguments)]
    options += [f"--link-dest={source.absolute(folder)}" for folder in as_list(arguments.get("link_dest"))]
    return {
        "pull": is_pull(arguments),
        "path": source.expand(path),
        "program": remote_program(arguments),
        "options": options + (["--dry-run"] if task.check_mode else []),
    }
