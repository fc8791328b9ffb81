"""Keeps a target's password from the source.

Ansible's synchronize puts the password among its module's arguments, and sends those to whichever host runs rsync. So
here the action is run without the password in its variables, unless that host is the controller or the user has chosen
`direct`. Whatever goes wrong afterwards, in this plugin or under another strategy, there is no password to give away.
"""
import contextlib
from typing import Optional

from ansible.errors import AnsibleError

from .. import compat
from ..features import COPIES_BETWEEN_HOSTS
from .decision import Choice, may_see_password, read_choice
from .results import failure, withheld_password
from .steering import run_module, steer


def run(action: compat.Action) -> compat.Result:
    if not action.is_synchronize:
        return run_other(action) if action.task.delegate_to else action.run()
    choice, is_exempt, is_steered = None, False, False
    with contextlib.ExitStack() as steering:
        with COPIES_BETWEEN_HOSTS.attempt():
            choice = choice_for(action)
            is_exempt = may_see_password(choice, runs_on_controller(action))
            steering.enter_context(steer(action, choice))
            is_steered = True
        if is_exempt:
            result = action.run()
        elif is_steered or not needs_carrying(action, choice):
            result = action.run(compat.without_password(action.variables))
        else:
            cause = f"copies cannot be carried with {compat.RELEASE} ({COPIES_BETWEEN_HOSTS.obstacle})"
            result = failure(f"{cause}. {withheld_password('the target', 'the source')}")
    return result


def run_other(action: compat.Action) -> compat.Result:
    """A copy of synchronize under another name shows what it is only by its module's arguments."""

    def catch(call: compat.ModuleCall) -> compat.Result:
        if not compat.runs_rsync(call.arguments):
            return call.execute()
        choice = choice_for(action)
        if not may_see_password(choice, runs_on_controller(action)):
            call = call.with_arguments(**{compat.PASSWORD_PARAMETER: None})
        return run_module(action, choice, call)

    with contextlib.ExitStack() as catching:
        with COPIES_BETWEEN_HOSTS.attempt():
            catching.enter_context(action.wrapping_modules(catch))
        result = action.run()
    return result


def choice_for(action: compat.Action) -> Optional[Choice]:
    is_fact = "broker_delegate" in (action.variables.get("ansible_facts") or {})
    try:
        return read_choice(None if is_fact else compat.variable(action, "broker_delegate"), is_fact)
    except AnsibleError:
        return None  # which is reported only if the task needs a choice


def runs_on_controller(action: compat.Action) -> bool:
    return action.task.delegate_to is None or action.connection.transport == "local"


def needs_carrying(action: compat.Action, choice: Optional[Choice]) -> bool:
    """Without its password, the source's ssh would stop at a prompt."""
    return choice is not Choice.AUTO or bool(compat.inventory_password(action.variables))
