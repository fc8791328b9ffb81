"""All use of Ansible's private methods and attributes."""
import copy
import functools
import inspect
import io
import os
import re
import shlex
import subprocess
from types import CodeType
from typing import Any, Callable, Dict, List, Optional, Set, Tuple

from ansible import constants
from ansible.executor import module_common
from ansible.executor.task_executor import TaskExecutor
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import connection_loader, vars_loader

# What we call or wrap, and the parameters that each must begin with.
EXPECTED: List[Tuple[Any, str, List[str]]] = [
    (TaskExecutor, "run", []),
    (TaskExecutor, "_get_connection", ["cvars", "templar"]),
    (TaskExecutor, "_set_connection_options", ["variables", "templar"]),
    (ActionBase, "_execute_module", ["module_name", "module_args"]),
    (ActionBase, "_compute_environment_string", ["raw_environment_out"]),
]
EXPECTED_BY_FAST: List[Tuple[Any, str, List[str]]] = [
    # 2.10 lacks the last of these, and does not take pipelining from the connection.
    (TaskExecutor, "_get_connection", ["cvars", "templar", "current_connection"]),
    (ActionBase, "_low_level_execute_command", ["cmd", "sudoable", "in_data"]),
    (ActionBase, "_make_tmp_path", []),
    (ActionBase, "_is_become_unprivileged", []),
]

# Ansible forks for each task, so a process has one executor. The context is from before delegate_to changed it.
running: Dict[str, Any] = {}


def restore_vars_plugins(our_folder: str) -> None:
    """ANSIBLE_VARS_PLUGINS hides the folders that ansible.cfg names, and the default ones."""
    if os.environ.get("ANSIBLE_VARS_PLUGINS") == our_folder:
        del os.environ["ANSIBLE_VARS_PLUGINS"]
        hidden = constants.config.get_config_value("DEFAULT_VARS_PLUGIN_PATH", variables=vars(constants))
        os.environ["ANSIBLE_VARS_PLUGINS"] = our_folder
        vars_loader.config = [our_folder, *hidden]
        vars_loader._paths = None
        list(vars_loader.all(class_only=True))


def takes(function: Callable[..., Any], parameter: str) -> bool:
    return parameter in inspect.signature(function).parameters


def check(expected: List[Tuple[Any, str, List[str]]]) -> None:
    for owner, name, parameters in expected:
        if list(inspect.signature(getattr(owner, name)).parameters)[1:len(parameters) + 1] != parameters:
            raise TypeError(f"{owner.__name__}.{name} has other parameters")


def hook(on_connection: Callable[[Any, str], None], on_module: Callable[..., Dict[str, Any]]) -> None:
    """Changes nothing unless it can change everything."""
    check(EXPECTED)
    stock_run = TaskExecutor.run
    stock_execute: Callable[..., Dict[str, Any]] = ActionBase._execute_module
    stock_set_options = running["set_options"] = TaskExecutor._set_connection_options

    def run(self: Any) -> Any:
        running.update(executor=self, play_context=self._play_context.copy(), given_variables=set(self._job_vars))
        return stock_run(self)

    def set_options(self: Any, variables: Any, *more: Any, **named: Any) -> Any:
        names = stock_set_options(self, variables, *more, **named)
        running["connection_variables"] = variables
        keep_password_pipe_open(self._connection)
        on_connection(self._connection, self._task.delegate_to or self._host.name)
        return names

    def execute(self: Any, module_name: Any = None, module_args: Any = None, *more: Any, **named: Any) -> Any:
        step = Step(self, lambda arguments: stock_execute(self, module_name, arguments, *more, **named))
        return on_module(step, module_name, module_args)

    TaskExecutor.run, TaskExecutor._set_connection_options, ActionBase._execute_module = run, set_options, execute
    ssh = connection_loader.get("ssh", class_only=True)
    if "cp_path" in ssh.reset.__code__.co_varnames:
        ssh.reset = reset_without_socket


def reset_without_socket(connection: Any) -> None:
    """2.10 sends `-O stop` only if there is a socket at the ControlPath, and `broker with` needs none."""
    options = ssh_options(connection, connection.host)
    program = connection._play_context.ssh_executable
    subprocess.run([program, *options, "-O", "stop", "--", connection.host], input=b"", capture_output=True)
    connection.close()


def hook_commands(on_command: Callable[..., Optional[Dict[str, Any]]]) -> None:
    """For `--fast`. `on_command` gets a way to run any command in this one's place, and gives None to stay out."""
    check(EXPECTED_BY_FAST)
    stock = ActionBase._low_level_execute_command

    def execute(self: Any, cmd: str, sudoable: bool = True, in_data: Any = None, *more: Any, **named: Any) -> Any:
        def run(command: str) -> Any:
            return stock(self, command, sudoable, in_data, *more, **named)

        return on_command(self._connection, run, cmd, in_data) or run(cmd)

    ActionBase._low_level_execute_command = execute


def names_in(code: CodeType) -> Set[str]:
    return set(code.co_names).union(*(names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def hook_packing(pack: Callable[..., Any], parse: Callable[..., Any], find_imports: Callable[..., Any]) -> None:
    """For `--fast`. It only saves time, so it stays out of an Ansible that packs in another way."""
    known = {"submodules", "optional_imports", "ModuleDepFinder"}
    if not known <= names_in(getattr(module_common, "recursive_finder", check).__code__):
        return
    stock = module_common.ModuleDepFinder

    def finder(*words: Any, **named: Any) -> Any:
        # The class finds itself by this name.
        module_common.ModuleDepFinder = stock
        try:
            return find_imports(stock, *words, **named)
        finally:
            module_common.ModuleDepFinder = finder

    module_common.recursive_finder = functools.partial(pack, module_common.recursive_finder)
    module_common.ModuleDepFinder = finder
    module_common.compile = parse


def is_no_log() -> bool:
    """Of the task that is running."""
    return bool(running["executor"]._task.no_log or constants.DEFAULT_NO_LOG)


def shell_of(connection: Any) -> Any:
    return connection._shell


def runs_ssh(connection: Any) -> bool:
    """Whether it is Ansible's own plugin, or built on it. Mitogen's has the same name, and none of its options."""
    return connection.transport == "ssh" and hasattr(connection, "_build_command")


def keep_password_pipe_open(connection: Any) -> None:
    """Ansible writes the password after it has started sshpass, and fails the task if that is just then exiting. Over
    a held connection a command can be that quick, so the pipe gets a second reader."""
    if not runs_ssh(connection):
        return

    def build_command(*words: Any, **named: Any) -> Any:
        command = type(connection)._build_command(connection, *words, **named)
        if command[0] == b"sshpass":
            running["password_pipe"] = io.FileIO(os.dup(connection.sshpass_pipe[0]))
        return command

    connection._build_command = build_command


def ssh_options(connection: Any, address: str) -> List[str]:
    """The options that Ansible gives ssh when it has no password. With one, it would insist on sshpass."""
    twin = copy.copy(connection)
    twin._options, twin._play_context = {**connection._options, "password": None}, connection._play_context.copy()
    twin._play_context.password, twin.host = None, address
    build = type(twin)._build_command
    return [os.fsdecode(word) for word in build(twin, "ssh", *(["ssh"] if takes(build, "subsystem") else []))[1:]]


def context_of(connection: Any) -> Any:
    return connection._play_context


class Step:
    """One run of a module by an action."""

    def __init__(self, action: Any, execute: Optional[Callable[[Any], Dict[str, Any]]] = None) -> None:
        self.action, self.stock_execute = action, execute
        self.connection, self.task = action._connection, action._task

    def variable(self, name: str) -> Any:
        """As the task's own host has it, whatever delegate_to says."""
        return self.action._templar.template(running["executor"]._job_vars.get(name))

    def has_fact(self, name: str) -> bool:
        return name in (running["executor"]._job_vars.get("ansible_facts") or {})

    def environment(self) -> Dict[str, Any]:
        variables: Dict[str, Any] = {}
        self.action._compute_environment_string(variables)
        return variables

    def sets_path(self) -> bool:
        return any(self.task.environment or []) and "PATH" in self.environment()

    def execute(self, arguments: Any, launcher: str = "", path_prefix: str = "") -> Dict[str, Any]:
        """Both additions are text for sh, and land after become and the task's own environment."""
        assert self.stock_execute
        if path_prefix and self.connection._shell.SHELL_FAMILY == "sh":
            path = shlex.quote(str(self.environment()["PATH"])) if self.sets_path() else '"$PATH"'
            launcher = f"PATH={path_prefix}{path} {launcher}"
        if not launcher:
            return self.stock_execute(arguments)
        stock = self.action._compute_environment_string
        self.action._compute_environment_string = lambda *words, **named: f"{stock(*words, **named)} {launcher}"
        try:
            return self.stock_execute(arguments)
        finally:
            del self.action._compute_environment_string

    def wrap_clean_up(self, decorator: Callable[[Any], Any]) -> None:
        """It replaces any earlier wrapper."""
        self.action.cleanup = decorator(functools.partial(type(self.action).cleanup, self.action))

    def has_chosen_pipelining(self) -> bool:
        """Whether the user has set it, to whatever value. Ansible adds its own default to the task's variables."""
        names = running["connection_variables"] if self.task.delegate_to else running["given_variables"]
        _, origin = constants.config.get_config_value_and_origin(
            "pipelining", plugin_type="connection", plugin_name=self.connection._load_name
        )
        return origin != "default" or "ansible_pipelining" in names or "ansible_ssh_pipelining" in names

    def is_unprivileged(self) -> bool:
        return bool(self.action._is_become_unprivileged())

    def make_temporary_folder(self) -> None:
        if self.connection._shell.tmpdir is None:
            self.action._make_tmp_path()

    def ssh_args_parameter(self) -> str:
        """The synchronize module's parameter for more ssh options, which ansible.posix has renamed."""
        return "_ssh_args" if re.search(r"\b_ssh_args", inspect.getsource(self.action.run)) else "ssh_args"

    def templar_for(self, variables: Dict[str, Any]) -> Any:
        stock = self.action._templar
        if not hasattr(stock, "copy_with_new_env"):
            return type(stock)(loader=self.action._loader, variables=variables)
        templar = stock.copy_with_new_env(available_variables=variables)
        return getattr(templar, "_engine", templar)

    def own_connection(self, **overrides: Any) -> Any:
        """The connection to the task's own host, as Ansible would build it without delegate_to."""
        executor = copy.copy(running["executor"])
        task = executor._task.copy(exclude_parent=True, exclude_tasks=True)
        task._parent, task.delegate_to = executor._task._parent, None
        # 2.10 has filled in the delegate's address and user wherever the task's own host has no such variable.
        filled_in = set().union(*constants.MAGIC_VARIABLE_MAPPING.values()) - running["given_variables"]
        variables = {name: value for name, value in executor._job_vars.items() if name not in filled_in}
        variables.update(overrides)
        templar = self.templar_for(variables)
        context = running["play_context"].set_task_and_variable_override(task, variables, templar)
        context.post_validate(templar=templar)
        context.remote_addr = context.remote_addr or executor._host.address
        executor._task, executor._play_context = task, context
        kind = templar.template(variables.get("ansible_connection")) or task.connection
        connect = executor._get_connection
        executor._connection = connect(variables, templar, *([kind] if takes(connect, "current_connection") else []))
        running["set_options"](executor, variables, templar)
        return executor._connection
