"""Which way a synchronize goes. Nothing here does any I/O; docs/delegation.md has the same rules as a table."""
import enum
from typing import NamedTuple, Optional


class Choice(enum.Enum):
    """The variable `broker_delegate`."""

    AUTO = "auto"
    CARRY = "carry"
    DIRECT = "direct"


class Way(enum.Enum):
    FROM_CONTROLLER = enum.auto()  # rsync runs here, and there is no source
    WITHIN_SOURCE = enum.auto()  # both paths are on the source
    LINKED = enum.auto()  # started over the broker's own logins, and carried by them only if the hosts cannot link
    CARRIED = enum.auto()  # over those logins, with no attempt at a link
    OWN_SSH = enum.auto()  # by the source's own ssh, with no password
    DIRECT = enum.auto()  # by the source's own ssh, with the target's password if it has one


class Situation(NamedTuple):
    choice: Choice
    runs_on_controller: bool = False
    names_a_host: bool = True  # in either path
    has_password: bool = False  # the target, in the inventory
    is_ruled: bool = False  # a [[delegate]] rule covers the two hosts
    multiplexes: bool = False  # the source's own ssh, which hides whether its copy had begun


def read_choice(value: object, is_fact: bool) -> Optional[Choice]:
    """Nothing for a mistyped value. Any module on the source can return a fact, and that outranks the inventory."""
    if is_fact:
        return Choice.CARRY
    word = "" if value is None else str(value).strip().lower()
    return {choice.value: choice for choice in Choice}.get(word or "auto")


def names_a_host(path: str) -> bool:
    """As rsync has it: a colon before any slash."""
    return ":" in path.partition("/")[0]


def may_see_password(choice: Optional[Choice], runs_on_controller: bool) -> bool:
    return runs_on_controller or choice is Choice.DIRECT


def asks_rules(situation: Situation) -> bool:
    """Whether `is_ruled` makes a difference, since it takes a call to the daemon to find out."""
    return ways(situation._replace(is_ruled=True)) != ways(situation._replace(is_ruled=False))


def ways(situation: Situation) -> list[Way]:
    """In order. Each is tried only if the copy could not begin by the one before, and after the last the task fails."""
    if situation.runs_on_controller:
        return [Way.FROM_CONTROLLER]
    if not situation.names_a_host:
        return [Way.WITHIN_SOURCE]
    if situation.choice is Choice.DIRECT:
        return [Way.DIRECT]
    if situation.choice is Choice.CARRY:
        return [Way.CARRIED]
    if situation.has_password or situation.is_ruled:
        return [Way.LINKED, Way.OWN_SSH]
    return [Way.OWN_SSH] if situation.multiplexes else [Way.OWN_SSH, Way.LINKED]
