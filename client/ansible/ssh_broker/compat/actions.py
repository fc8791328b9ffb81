"""Ansible's action plugins, which every task that reaches a host goes through."""
import functools
import inspect
from typing import Any, Callable, ContextManager, Mapping, Optional

from ansible import errors
from ansible.plugins.action import ActionBase

from .connections import editing_assignments, shell_of
from .methods import wrap, wrapping
from .posix import ACTION_MODULES

Result = dict[str, Any]


class ModuleCall:
    """An action's request to run a module, which has not been sent yet."""

    def __init__(self, stock: Callable[..., Result], words: tuple[Any, ...], named: dict[str, Any]) -> None:
        self.stock, self.words, self.named = stock, words, named

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.named.get("module_args") or {})

    @property
    def module_name(self) -> str:
        """Empty for the task's own."""
        return str(self.named.get("module_name") or (self.words[0] if self.words else None) or "")

    def with_arguments(self, **changes: Any) -> "ModuleCall":
        return ModuleCall(self.stock, self.words, {**self.named, "module_args": {**self.arguments, **changes}})

    def execute(self, arguments: Optional[dict[str, Any]] = None) -> Result:
        changes = {} if arguments is None else {"module_args": arguments}
        return self.stock(*self.words, **{**self.named, **changes})


class Action:
    """One run of an action plugin. What it knows comes from the arguments of the plugin's constructor and `run`."""

    def __init__(self, plugin: Any, stock: Callable[..., Result], words: Any, named: dict[str, Any]) -> None:
        self.plugin, self.stock, self.words, self.named = plugin, stock, words, named

    def made_with(self, parameter: str) -> Any:
        return self.plugin.ssh_broker_parts[parameter]

    @property
    def task(self) -> Any:
        return self.made_with("task")

    @property
    def templar(self) -> Any:
        return self.made_with("templar")

    @property
    def connection(self) -> Any:
        """To the delegate, if there is one."""
        return self.made_with("connection")

    @property
    def module_connection(self) -> Any:
        """The one that a module would use now. synchronize changes it, to run rsync on the controller."""
        return self.plugin._connection

    @property
    def variables(self) -> Mapping[str, Any]:
        """Those of the task's own host, whatever delegate_to says."""
        return (self.words[1] if len(self.words) > 1 else self.named.get("task_vars")) or {}

    @property
    def connected_name(self) -> str:
        """The inventory's name for the host of `connection`."""
        return str(self.task.delegate_to or self.variables.get("inventory_hostname", ""))

    @property
    def is_synchronize(self) -> bool:
        """Under any spelling, and also a subclass, or a project's own copy of that name."""
        return any(base.__module__ in ACTION_MODULES for base in type(self.plugin).__mro__)

    def find_file(self, name: str) -> str:
        """As `copy` looks for its `src`. Empty if it is not there."""
        try:
            found = self.made_with("loader").path_dwim_relative_stack(self.task.get_search_path(), "files", name)
        except errors.AnsibleError:
            return ""
        return str(found) if name else ""

    def run(self, variables: Optional[Mapping[str, Any]] = None) -> Result:
        return self.stock(*self.words, **self.named) if variables is None else self.stock(task_vars=variables)

    def run_module(self, name: str) -> Result:
        return dict(self.plugin._execute_module(module_name=name, module_args={}, task_vars=self.variables))

    def run_beside(self, call: ModuleCall, name: str, arguments: dict[str, Any]) -> Result:
        """Runs a module that changes nothing, where and as whom the call's would run, and even in check mode."""
        is_checking, self.task.check_mode = self.task.check_mode, False
        try:
            return call.stock(name, module_args=arguments, task_vars=call.named["task_vars"])
        finally:
            self.task.check_mode = is_checking

    def wrapping_modules(self, wrapper: Callable[[ModuleCall], Result]) -> ContextManager[None]:
        def execute(stock: Callable[..., Result], *words: Any, **named: Any) -> Result:
            return wrapper(ModuleCall(stock, words, named))

        return wrapping(self.plugin, "_execute_module", execute)

    def clean_up_inside(self, context: Callable[[], ContextManager[None]]) -> None:
        """Ansible removes its temporary folder only after `run` has returned."""

        def cleanup(stock: Callable[..., None], *words: Any, **named: Any) -> None:
            with context():
                stock(*words, **named)

        wrap(self.plugin, "cleanup", cleanup)

    def wrapping_folder_making(self, wrapper: Callable[..., str]) -> ContextManager[None]:
        return wrapping(self.plugin, "_make_tmp_path", wrapper)

    def folder_maker(self) -> Callable[[], None]:
        """What makes the action's temporary folder on the host, unless it has one by then."""
        make, shell = self.plugin._make_tmp_path, shell_of(self.connection)

        def make_once() -> None:
            if shell.tmpdir is None:
                make()

        return make_once


def check_module_connection(action: Action) -> None:
    """Fails unless a module's command can be added to."""
    editing_assignments(action.module_connection, str)


def variable(action: Action, name: str) -> Any:
    """Templated. Nothing if it is not set, or is `omit`."""
    try:
        value = action.templar.template(action.variables.get(name))
    except getattr(errors, "AnsibleValueOmittedError", ()):  # from 2.19
        return None
    return None if str(value).startswith("__omit_place_holder__") else value


def action_of(plugin: Any, variables: Mapping[str, Any]) -> Action:
    """For an action of our own, inside its `run`."""
    return Action(plugin, plugin.run, (None, variables), {})


def wrap_actions(wrapper: Callable[[Action], Result]) -> None:
    """Has every action go through `wrapper`, which calls its `run`. A later wrapper goes around the earlier ones."""
    stock_init, _ = ActionBase.__init__, ActionBase.run
    parameters = list(inspect.signature(stock_init).parameters)[1:]

    @functools.wraps(stock_init)
    def init(plugin: Any, *words: Any, **named: Any) -> None:
        stock_init(plugin, *words, **named)
        plugin.ssh_broker_parts = {**dict(zip(parameters, words)), **named}
        wrap(plugin, "run", lambda stock, *words, **named: wrapper(Action(plugin, stock, words, named)))

    ActionBase.__init__ = init
