"""Mitogen runs modules inside one lasting session, so none has a command of its own that could be given a grant."""
import contextlib
from typing import Any, Iterator

from ansible.plugins import loader

from .actions import Action
from .connections import share_shell
from .own_host import BUILTIN_SSH, delegate_variables, set_options


def is_under_mitogen(action: Action) -> bool:
    return any(base.__module__.startswith("ansible_mitogen.") for base in type(action.plugin).__mro__)


def stock_connection(action: Action) -> Any:
    """The connection to the delegate that Ansible would have without Mitogen, if that reaches the same place."""
    connection, variables = action.connection, delegate_variables(action)
    if not type(connection).__module__.endswith(".mitogen_ssh") or variables.get("mitogen_via"):
        return connection
    context = action.made_with("play_context")
    stock = loader.connection_loader.get(BUILTIN_SSH, context, new_stdin=None)
    set_options(stock, action, variables, context)
    stock.set_become_plugin(connection.become)
    share_shell(stock, connection)
    return stock


@contextlib.contextmanager
def leaving_mitogen(action: Action) -> Iterator[None]:
    """Has the action run its modules as Ansible does, over what stock_connection() gives."""
    connection = stock_connection(action)
    if connection is action.connection:
        yield
        return
    plugin, adorned = action.plugin, type(action.plugin)
    # Mitogen's class for an action is its own mixin, and then the action's.
    plugin.__class__, plugin._connection = adorned.__bases__[-1], connection
    try:
        yield
    finally:
        try:
            plugin.cleanup()
        finally:
            plugin.__class__, plugin._connection = adorned, action.connection
