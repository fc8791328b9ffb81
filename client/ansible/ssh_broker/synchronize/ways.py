"""Each of the ways in which one synchronize can run its module."""
import contextlib
import os
import shlex
import shutil
from pathlib import Path
from typing import Any, ContextManager, Iterator

from ansible.errors import AnsibleConnectionFailure

from .. import compat
from ..calls import queueing, setting, without_shims
from ..compat import PASSWORD_PARAMETER, Result
from ..features import warn
from ..hosts import PREFIX, Unavailable, is_script
from . import own_ssh, requests
from .grant import Grant, is_ruled, record_handover
from .results import replace_in_command, with_note
from .rsync_opts import as_list, hides_paths, is_ssh, own_remote_shell


class NoLogin(Exception):
    """The source's own ssh did not get in, so the copy has not begun."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result


class Copy:
    """A way that cannot begin raises Unavailable or NoLogin. One that must end the task raises Refused."""

    def __init__(self, action: compat.Action, call: compat.ModuleCall) -> None:
        self.action, self.task, self.call, self.arguments = action, action.task, call, call.arguments
        self.source, self.target = action.connected_name, action.variables["inventory_hostname"]

    def is_ruled(self) -> bool:
        try:
            return is_ruled(requests.for_source(self.action, self.call))
        except Unavailable:
            return False

    def within_source(self) -> Result:
        return self.call.execute()

    def direct(self) -> Result:
        if self.arguments.get(PASSWORD_PARAMETER):
            record_handover(self.target, requests.account_of(self.arguments), self.source)
            with without_shims(), self.sharing_one_login():
                return self.call.execute()
        return self.with_ssh_options(own_ssh.UNATTENDED)

    def by_own_ssh(self, is_password_withheld: bool) -> Result:
        with self.adding_environment(own_ssh.environment(is_password_withheld), {}):
            result = self.with_ssh_options(own_ssh.options(self.arguments))
        if own_ssh.never_logged_in(result):
            raise NoLogin(result)
        return own_ssh.without_mark(result)

    def brokered(self, may_link: bool) -> Result:
        """A grant is good for one run of the module, so Ansible's retries of a lost connection are ours to make."""
        request = {**requests.for_source(self.action, self.call), "may_link": may_link}
        with compat.taking_over_retries(self.action.connection) as retries:
            for _ in range(retries):
                with contextlib.suppress(AnsibleConnectionFailure):
                    return self.under_grant(request)
            return self.under_grant(request)

    def under_grant(self, request: dict[str, Any]) -> Result:
        with Grant(request) as grant, without_shims(), self.sharing_one_login():
            options = [*self.showing_paths(), "--rsync-path=rsync", f"--rsh={grant.word}"]
            try:
                with self.adding_environment({}, {"RSYNC_PROTECT_ARGS": "0"}):
                    result = self.execute({**self.arguments, PASSWORD_PARAMETER: None}, options, " --rsh=ssh-broker")
            except AnsibleConnectionFailure:
                loss = grant.end()[0]
                if not loss:
                    raise
                compat.forget_folder(self.action.connection)  # the failure to remove it would hide this one
                raise AnsibleConnectionFailure(f"broker: {loss}") from None
            loss, note = grant.end()
        if note:
            warn(f"ssh-broker: {note}.")
        is_unsaid = result.get("failed") and loss and loss not in str(result.get("msg"))
        return with_note(result, loss) if is_unsaid else result

    def from_controller(self) -> Result:
        """rsync finds the broker on PATH. Only a password for the target's sudo needs a grant."""
        if self.action.module_connection.become or compat.is_under_mitogen(self.action):
            return self.call.execute()
        try:
            if own_remote_shell(self.arguments) is None and requests.sudo_password(self.action, self.arguments):
                request = requests.for_controller(self.action, self.call)
                with Grant(request) as grant, self.adding_environment({}, {"RSYNC_PROTECT_ARGS": "0"}):
                    return self.execute_here([*self.showing_paths(), f"--rsync-path={grant.word}"])
        except Unavailable as reason:
            warn(f"ssh-broker cannot give sudo on {self.target} its password: {reason}")
        return self.execute_here([])

    def execute(self, arguments: dict[str, Any], more_options: list[str], shown: str = "") -> Result:
        """With further rsync options, which win over the task's. Its result has `shown` in their place."""
        quoted = [shlex.quote(option) for option in more_options]
        result = self.call.execute({**arguments, "rsync_opts": as_list(arguments.get("rsync_opts")) + quoted})
        return replace_in_command(result, "".join(" " + option for option in quoted), shown)

    def execute_here(self, more_options: list[str]) -> Result:
        ours = str(PREFIX / "libexec/ssh-broker")
        others = os.pathsep.join(folder for folder in os.get_exec_path() if folder != ours)
        stock_ssh = shutil.which("ssh", path=others) or "ssh"
        # A user's own script of that name may know the way.
        prefix = "" if is_script(Path(shutil.which("ssh") or "")) else shlex.quote(ours + os.pathsep)
        route = "" if own_remote_shell(self.arguments) else requests.route_of_tasks(self.action, self.arguments)
        with compat.prefixing_path(self.action.module_connection, prefix, '"$PATH"'):
            with setting("BROKER_ANSIBLE_ROUTE", route):
                result = self.execute(self.arguments, more_options)
        return replace_in_command(result, f"{ours}/ssh", stock_ssh)

    def with_ssh_options(self, added: str) -> Result:
        shell = own_remote_shell(self.arguments)
        with without_shims(), self.sharing_one_login():
            if shell is not None and is_ssh(shell):
                return self.execute(self.arguments, [f"--rsh={shell} {added}"])
            parameter = compat.ssh_args_parameter()
            options = " ".join(filter(None, [self.arguments.get(parameter), added]))
            return replace_in_command(self.call.execute({**self.arguments, parameter: options}), f" {added}")

    @contextlib.contextmanager
    def adding_environment(self, weak: dict[str, str], strong: dict[str, str]) -> Iterator[None]:
        """The task's own variables win only over the first."""
        own = self.task.environment
        self.task.environment = [weak, *(own if isinstance(own, list) else [own]), strong]
        try:
            yield
        finally:
            self.task.environment = own

    def sharing_one_login(self) -> ContextManager[None]:
        """Calls to a full source wait for a session, unless the wait would count against the task's timeout."""
        if self.task.timeout:
            return contextlib.nullcontext()
        self.action.clean_up_inside(queueing)
        return queueing()

    def showing_paths(self) -> list[str]:
        """The daemon must see rsync's arguments. It quotes the path itself."""
        return ["--no-protect-args"] if hides_paths(self.arguments) else []
