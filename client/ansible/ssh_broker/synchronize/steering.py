"""Steps in when synchronize has worked out its module's arguments, and tries the ways that the decision gives."""
import functools
from typing import Callable, ContextManager, Optional

from ansible.errors import AnsibleError

from .. import compat
from ..features import warn
from ..hosts import Unavailable
from . import own_ssh
from .decision import Choice, Situation, Way, asks_rules, names_a_host, ways
from .grant import Refused
from .results import failure, with_note, withheld_password
from .ways import Copy, NoLogin


def steer(action: compat.Action, choice: Optional[Choice]) -> ContextManager[None]:
    """Fails at once if this Ansible lacks what every way needs."""
    compat.check_module_connection(action)
    return action.wrapping_modules(functools.partial(run_module, action, choice))


def run_module(action: compat.Action, choice: Optional[Choice], call: compat.ModuleCall) -> compat.Result:
    if not compat.runs_rsync(call.arguments):
        return call.execute()
    try:
        copy = Copy(action, call)
        return take_a_way(copy, situation_of(copy, choice))
    except Refused as reason:
        return failure(str(reason))
    except AnsibleError:
        raise
    except Exception as error:
        return failure(f"the plugin failed with {compat.RELEASE} ({type(error).__name__}: {error})")


def situation_of(copy: Copy, choice: Optional[Choice]) -> Situation:
    situation = Situation(
        choice or Choice.AUTO,
        runs_on_controller=copy.action.module_connection.transport == "local",
        names_a_host=any(names_a_host(str(copy.arguments[end])) for end in ("src", "dest")),
        multiplexes=own_ssh.asks_to_multiplex(copy.arguments),
    )
    if situation.runs_on_controller or not situation.names_a_host:
        return situation
    if choice is None:
        value = compat.variable(copy.action, "broker_delegate")
        raise Refused(f"broker_delegate is {str(value)!r}; it takes carry, direct or auto")
    situation = situation._replace(has_password=bool(compat.inventory_password(copy.action.variables)))
    return situation._replace(is_ruled=asks_rules(situation) and copy.is_ruled())


def take_a_way(copy: Copy, situation: Situation) -> compat.Result:
    steps: dict[Way, Callable[[], compat.Result]] = {
        Way.FROM_CONTROLLER: copy.from_controller,
        Way.WITHIN_SOURCE: copy.within_source,
        Way.LINKED: functools.partial(copy.brokered, may_link=True),
        Way.CARRIED: functools.partial(copy.brokered, may_link=False),
        Way.OWN_SSH: functools.partial(copy.by_own_ssh, situation.has_password),
        Way.DIRECT: copy.direct,
    }
    not_carried, no_login = "", None
    for way in ways(situation):
        try:
            result = steps[way]()
        except Unavailable as reason:
            not_carried = f"the copy between {copy.source} and {copy.target} is not carried: {str(reason).rstrip('.')}"
        except NoLogin as attempt:
            no_login = attempt.result
        else:
            if not_carried:
                warn(f"ssh-broker: {not_carried}. The source's own ssh was used, with no password.")
            return result
    if no_login is None:
        return failure(f"broker_delegate is carry, but {not_carried}")
    if not not_carried:
        return no_login
    advice = withheld_password(copy.target, copy.source) if situation.has_password else ""
    return with_note(no_login, f"{not_carried}. The source's own ssh could not log in either. {advice}".rstrip())
