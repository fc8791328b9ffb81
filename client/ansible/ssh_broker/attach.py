"""Switches the plugin's parts on."""
import contextlib
import functools
import os
from typing import Callable, ContextManager

from . import calls, compat, features, reports
from .features import Feature
from .synchronize import guard

Preparation = Callable[[compat.Action], ContextManager[object]]


def attach(vars_folder: str) -> None:
    """Fails only if passwords cannot be guarded. Any other part that does not fit this Ansible is turned off."""
    compat.wrap_actions(guard.run)
    reports.open_if_asked()
    with features.COPIES_BETWEEN_HOSTS.attempt():
        compat.watch_connections()
    with features.OWN_VARS_PLUGINS.attempt():
        compat.restore_vars_plugins(vars_folder)
    preparations: list[tuple[Feature, Preparation]] = [(features.MARKED_CALLS, calls.marking)]
    if os.environ.get("BROKER_FAST") == "yes":
        with features.FAST.attempt():
            from .fast import link, modules

            preparations.append((features.FAST, functools.partial(modules.using_workers, hub=link.HubLink())))
        with features.SHARED_IMPORTS.attempt():
            compat.share_imports()

    def run(action: compat.Action) -> compat.Result:
        with contextlib.ExitStack() as prepared:
            for feature, prepare in preparations:
                with feature.attempt():
                    prepared.enter_context(prepare(action))
            result = action.run()
        return result

    compat.wrap_actions(run)
