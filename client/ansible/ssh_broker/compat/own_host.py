"""How Ansible would reach a task's own host. Under delegate_to it has a connection only to the delegate."""
import functools
from typing import Any, Mapping, Optional

from ansible import constants, errors
from ansible.playbook.play_context import PlayContext
from ansible.plugins import connection as connections
from ansible.plugins import loader

from .actions import Action
from .connections import is_ssh

BUILTIN_SSH = "ansible.builtin.ssh"


class Seen:
    """What passes by in this process, and cannot be asked for afterwards."""

    typed_passwords: Optional[dict[str, str]] = None  # by -k and -K
    filled_in: Optional[set[str]] = None


def watch_connections() -> None:
    """What it does not get to see is missed where it is needed."""
    base = connections.ConnectionBase
    stock_init, stock_update = PlayContext.__init__, getattr(base, "update_vars", None)

    @functools.wraps(stock_init)
    def init(context: Any, *words: Any, **named: Any) -> None:
        stock_init(context, *words, **named)
        Seen.typed_passwords = named.get("passwords") or next(iter(words[1:]), None) or Seen.typed_passwords

    def update_vars(connection: Any, variables: Any, *words: Any, **named: Any) -> Any:
        given = set(variables)
        outcome = stock_update(connection, variables, *words, **named) if stock_update else None
        Seen.filled_in = set(variables) - given
        return outcome

    PlayContext.__init__, base.update_vars = init, update_vars


def given_variables(action: Action) -> dict[str, Any]:
    """Where the task's host has no address, user or port, Ansible fills in the delegate's. This leaves those out."""
    if Seen.filled_in is None:
        raise LookupError("a host's own variables cannot be told from its delegate's")
    return {name: value for name, value in action.variables.items() if name not in Seen.filled_in}


def delegate_variables(action: Action) -> Mapping[str, Any]:
    return dict(action.variables["ansible_delegated_vars"][action.task.delegate_to])


def has_chosen_pipelining(action: Action) -> bool:
    """Whether the user has set it for the action's connection, to whatever value."""
    names = delegate_variables(action) if action.task.delegate_to else given_variables(action)
    loader.connection_loader.get("ssh", class_only=True)  # which reads its options, if it went by another name so far
    _, origin = constants.config.get_config_value_and_origin("pipelining", plugin_type="connection", plugin_name="ssh")
    return origin != "default" or "ansible_pipelining" in names or "ansible_ssh_pipelining" in names


def set_options(plugin: Any, action: Action, variables: Mapping[str, Any], context: Any) -> None:
    """From variables, the task's keywords and the command line, as Ansible does for a connection or become plugin."""
    templar = action.templar.copy_with_new_env(available_variables=variables)
    names = {entry["name"] for option in plugin.option_definitions.values() for entry in option.get("vars") or []}
    values = {}
    for name in names & set(variables):
        try:
            values[name] = templar.template(variables[name])
        except getattr(errors, "AnsibleValueOmittedError", ()):  # from 2.19, for `omit`
            continue
    # The task's own `timeout` and `retries` mean other things.
    keywords = {**action.task.dump_attrs(), "timeout": context.timeout, "retries": None}
    keywords.update(password=context.password or None, become_pass=context.become_pass or None)
    plugin.set_options(task_keys=keywords, var_options=values)


class OwnHost:
    """Nothing here comes from the action's play context, which is the delegate's, password included."""

    def __init__(self, action: Action) -> None:
        self.action, self.variables = action, given_variables(action)
        self.context = PlayContext(passwords=Seen.typed_passwords)

    def variable(self, name: str) -> Any:
        return self.action.templar.template(self.variables.get(name))

    def connection_name(self) -> str:
        # From 2.19, the task's keyword has been overwritten with the delegate's connection.
        by_keyword = self.action.task.connection if is_ssh(self.action.connection) else "ssh"
        name = str(self.variable("ansible_connection") or by_keyword)
        return "ssh" if name == "smart" else name

    def ssh_connection(self) -> Optional[Any]:
        """Nothing if Ansible reaches the host in another way. It is only to be asked, and never connects."""
        name = self.connection_name()
        kind = loader.connection_loader.get(name, class_only=True)
        if kind and kind.__module__.endswith(".mitogen_ssh") and not self.variables.get("mitogen_via"):
            name = BUILTIN_SSH
        elif not kind or not is_ssh(kind):
            return None
        connection = loader.connection_loader.get(name, self.context, new_stdin=None)
        set_options(connection, self.action, self.variables, self.context)
        return connection

    def sudo_password(self) -> str:
        sudo = loader.become_loader.get("sudo")
        set_options(sudo, self.action, self.variables, self.context)
        return str(sudo.get_option("become_pass") or "")
