"""Decides which way a synchronize goes. docs/delegation.md has the same rules as a table."""
import contextlib
import os
import re
import shlex
import shutil
from typing import Any, ContextManager, Dict, List

from ansible import constants
from ansible.errors import AnsibleConnectionFailure
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.utils.display import Display

from .copy_terms import as_list, calls_another_host, hides_paths, is_ssh, own_remote_shell, remote_program, terms
from .grant import Grant, NoRule, Refused
from .hosts import PREFIX, Unavailable, describe, program_of, queueing, without_shims
from .internals import Step

Result = Dict[str, Any]

PASSWORD = "_local_rsync_password"
# What ssh, and then rsync, say when the copy has not begun.
NOT_BEGUN = re.compile(
    r"Permission denied \(|Too many authentication failures|Host key verification failed|banner exchange"
    r"|ssh: (connect to host|Could not resolve)|kex_exchange_identification|Unable to negotiate"
    r"|\(0 bytes received so far\)|Failed to find required executable .?ssh"
)


def run(step: Step, arguments: Dict[str, Any]) -> Result:
    if not calls_another_host(arguments):
        return step.execute(arguments)
    task = Synchronize(step, arguments)
    try:
        return task.from_controller() if step.connection.transport == "local" else task.from_delegate()
    except Refused as reason:
        return {"failed": True, "msg": f"broker: {reason}"}


def edit_command(result: Result, pattern: str, replacement: str) -> Result:
    """Takes our changes out of the command line that the module reports."""
    if "cmd" in result:
        result["cmd"] = re.sub(pattern, lambda _: replacement, result["cmd"], count=1)
    return result


class Synchronize:
    def __init__(self, step: Step, arguments: Dict[str, Any]) -> None:
        self.step, self.arguments = step, arguments
        self.target_name, self.source_name = step.variable("inventory_hostname"), step.task.delegate_to
        self.has_password = bool(arguments.get(PASSWORD))

    def from_delegate(self) -> Result:
        way = str(self.step.variable("broker_delegate") or "auto").strip().lower()
        # Any module that ran on the source could have made it a fact, which outranks the inventory.
        way = "carry" if self.step.has_fact("broker_delegate") else way
        if way not in ("auto", "carry", "direct"):
            raise Refused(f"broker_delegate is {way!r}; it takes carry, direct or auto")
        if way == "direct":
            with without_shims():
                return self.direct()
        try:
            return self.carried() if way == "carry" or self.has_password else self.direct_or_carried()
        except Unavailable as reason:
            if way == "carry":
                raise Refused(f"broker_delegate is carry, but {reason}") from None
            self.warn(reason)
            return self.direct()

    def direct_or_carried(self) -> Result:
        try:
            return self.carried(only_by_rule=True)
        except NoRule:
            with without_shims():
                result = self.direct()
        message = str(result.get("msg"))
        if result.get("failed") and NOT_BEGUN.search(message) and "IDENTIFICATION HAS CHANGED" not in message:
            try:
                return self.carried()
            except Unavailable as reason:
                self.warn(reason)
        return result

    def warn(self, reason: Unavailable) -> None:
        exposure = f", and the password of {self.target_name} goes to {self.source_name}" if self.has_password else ""
        # Display.warning would be hidden along with an unchanged task's result.
        Display().display(
            f"[WARNING]: ssh-broker does not carry synchronize between {self.source_name} and {self.target_name}: "
            f"{str(reason).rstrip('.')}. The source's own ssh is used{exposure}.",
            color=constants.COLOR_WARN,
            stderr=True,
        )

    def sharing_one_login(self) -> ContextManager[None]:
        """Calls to a full source wait for a session, unless the wait would count against the task's timeout."""
        if self.step.task.timeout:
            return contextlib.nullcontext()
        # Ansible removes its temporary folder only after the action has returned.
        self.step.wrap_clean_up(queueing())
        return queueing()

    def direct(self) -> Result:
        with self.sharing_one_login():
            return self.execute_with_own_ssh()

    def execute_with_own_ssh(self) -> Result:
        """As stock, but where there is no password to give, ssh may not ask for one."""
        if self.has_password:
            return self.step.execute(dict(self.arguments))
        added = "-o BatchMode=yes -o ConnectTimeout=30"
        shell = own_remote_shell(self.arguments)
        if shell is not None and is_ssh(shell):
            return self.execute(self.arguments, [f"--rsh={shell} {added}"])
        parameter = self.step.ssh_args_parameter()
        options = " ".join(filter(None, [self.arguments.get(parameter), added]))
        return edit_command(self.step.execute({**self.arguments, parameter: options}), " " + added, "")

    def execute(self, arguments: Dict[str, Any], more_options: List[str], **how: str) -> Result:
        """With further rsync options, which win over the task's and stay out of its result."""
        quoted = [shlex.quote(option) for option in more_options]
        result = self.step.execute({**arguments, "rsync_opts": as_list(arguments.get("rsync_opts")) + quoted}, **how)
        return edit_command(result, re.escape("".join(" " + option for option in quoted)), "")

    def showing_paths(self) -> List[str]:
        """The daemon must see rsync's arguments. It quotes the path itself."""
        return ["--no-protect-args"] if hides_paths(self.arguments) else []

    def carried(self, only_by_rule: bool = False) -> Result:
        try:
            request = {**self.request(), **self.source(), "only_by_rule": only_by_rule}
        except Exception as error:
            raise (NoRule if only_by_rule else Unavailable)(str(error)) from error
        with Grant(request) as grant, self.sharing_one_login():
            try:
                arguments = {**self.arguments, PASSWORD: grant.key}
                result = self.execute(arguments, self.showing_paths(), launcher=grant.placeholder)
            except AnsibleConnectionFailure:
                obstacle = grant.end()
                if not obstacle:
                    raise
                # The source can feign this, so it must not earn the source a password.
                reason = f"{self.source_name} cannot take a carried copy: {obstacle}"
                if self.has_password:
                    raise Refused(f"{reason}. With broker_delegate: direct, it gets the target's password") from None
                raise Unavailable(reason) from None
        return result if self.has_password else edit_command(result, r"^sshpass -d\d+ ", "")

    def from_controller(self) -> Result:
        """rsync finds the broker on PATH. Only a password for the target's sudo needs a grant."""
        if self.step.connection.become:
            return self.step.execute(self.arguments)
        try:
            request = self.request() if self.needs_sudo() and own_remote_shell(self.arguments) is None else {}
        except Exception:
            request = {}
        if request.get("sudo_password"):
            try:
                with Grant(request) as grant:
                    options = [*self.showing_paths(), f"--rsync-path={grant.placeholder}"]
                    return self.execute_here(options, launcher="RSYNC_PROTECT_ARGS=0")
            except Unavailable as reason:
                Display().warning(f"ssh-broker cannot give sudo on {self.target_name} its password: {reason}")
        return self.execute_here([])

    def execute_here(self, more_options: List[str], launcher: str = "") -> Result:
        ours = str(PREFIX / "libexec/ssh-broker")
        others = os.pathsep.join(folder for folder in os.get_exec_path() if folder != ours)
        path_prefix = shlex.quote(ours + os.pathsep)
        result = self.execute(self.arguments, more_options, launcher=launcher, path_prefix=path_prefix)
        return edit_command(result, re.escape(ours + "/ssh"), shutil.which("ssh", path=others) or "ssh")

    def needs_sudo(self) -> bool:
        """The action writes `sudo` into rsync_path under become. A task's own gets the password only then too."""
        if not remote_program(self.arguments).startswith("sudo "):
            return False
        is_by_become = self.arguments.get("rsync_path") and not self.step.task.args.get("rsync_path")
        has_become = self.step.task.become or boolean(self.step.variable("ansible_become"), strict=False)
        return bool(is_by_become or has_become)

    def request(self) -> Dict[str, Any]:
        """Nothing about the target comes from the module's arguments, where the source's user and port may stand."""
        sudo = {"ansible_become": True, "ansible_become_method": "sudo"} if self.needs_sudo() else {}
        connection = self.step.own_connection(**sudo)
        target = describe(connection, self.target_name)
        if self.step.task.args.get("dest_port"):
            target["ssh"][:0] = ["-p", str(self.step.task.args["dest_port"])]
        if boolean(self.arguments.get("verify_host"), strict=False):
            target["ssh"][:0] = ["-o", "StrictHostKeyChecking=yes"]
        sudo_password = connection.become.get_option("become_pass") if sudo else None
        return {**terms(self.step, self.arguments), "target": target, "sudo_password": str(sudo_password or "")}

    def source(self) -> Dict[str, Any]:
        connection = self.step.connection
        source = describe(connection, self.source_name)
        if program_of(connection) != "broker":
            raise Unavailable(f"the ssh_executable of {self.source_name} is not broker-ssh")
        user = connection.become and connection.become.get_option("become_user")
        return {"source": source, "as_other_user": user not in (None, "root", connection.get_option("remote_user"))}
