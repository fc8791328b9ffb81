"""Mitogen has a connection plugin of its own, which cannot be asked for ssh's arguments."""
from typing import Any

from ansible.plugins import loader

from .actions import Action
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
    return stock
