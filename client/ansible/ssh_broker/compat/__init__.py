"""The plugin's one edge with Ansible. Nothing outside this folder uses a private name, or knows releases apart.

| Private name                      | Needed for                                    | File           |
|-----------------------------------|-----------------------------------------------|----------------|
| an action's `_execute_module`     | copies between hosts, `--fast`                | actions.py     |
| an action's `_connection`         | copies between hosts                          | actions.py     |
| an action's `_make_tmp_path`      | `--fast`                                      | actions.py     |
| a connection's `_shell`           | copies between hosts, `--fast`, rules         | connections.py |
| a connection's `_play_context`    | copies between hosts, `--fast`, `--inventory` | connections.py |
| the ssh plugin's `_build_command` | the same                                      | connections.py |
| `ModuleDepFinder`                 | faster packing under `--fast`, from 2.21      | payloads.py    |
| synchronize's `_local_rsync_password` and `_ssh_args` | copies between hosts      | posix.py       |

Third-party action and connection plugins use the first five too. The guard on passwords needs none of them. Each is
looked up only when it is used, so one that has gone costs only its own features.

It also leans on names that are public but undocumented: it wraps the constructors of `ActionBase` and `PlayContext`, a
connection's `update_vars` and a shell's `build_module_command`, and reads `sshpass_pipe`, `cached_vars_plugin_order`
and the variable `ansible_delegated_vars`.
"""
from .actions import Action, ModuleCall, Result, action_of, check_module_connection, variable, wrap_actions
from .connections import (
    address_of, forget_folder, is_plain_ssh, is_set_for_all_hosts, is_ssh, keep_password_pipe_open, login_password,
    prefixing_path, replacing_piped_command, shell_of, ssh_options, taking_over_retries,
)
from .loading import RELEASE, restore_vars_plugins
from .methods import wrapping
from .mitogen import is_under_mitogen, stock_connection
from .own_host import OwnHost, delegate_variables, has_chosen_pipelining, watch_connections
from .payloads import find_archive, share_imports
from .posix import PASSWORD_PARAMETER, inventory_password, runs_rsync, ssh_args_parameter, without_password

__all__ = [
    "Action", "ModuleCall", "OwnHost", "PASSWORD_PARAMETER", "RELEASE", "Result", "action_of", "address_of",
    "check_module_connection", "delegate_variables", "find_archive", "forget_folder", "has_chosen_pipelining",
    "inventory_password", "is_plain_ssh", "is_set_for_all_hosts", "is_ssh", "is_under_mitogen",
    "keep_password_pipe_open", "login_password", "prefixing_path", "replacing_piped_command", "restore_vars_plugins",
    "runs_rsync", "share_imports", "shell_of", "ssh_args_parameter", "ssh_options", "stock_connection",
    "taking_over_retries", "variable", "watch_connections", "without_password", "wrap_actions", "wrapping",
]
