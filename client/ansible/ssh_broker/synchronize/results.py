"""What a synchronize reports. It reads as stock's does, but never as if a password had been given when none was."""
import re

from ..compat import Result

SHELL_WORD = r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\])+"""


def failure(text: str) -> Result:
    """Not `unreachable`, so that `rescue` runs."""
    return {"failed": True, "msg": f"broker: {text}"}


def with_note(result: Result, text: str) -> Result:
    return {**result, "msg": f"broker: {text}\n{result.get('msg', '')}"}


def withheld_password(target: str, source: str) -> str:
    return f"Mend the cause, or set `broker_delegate: direct`, which gives the password of {target} to {source}."


def replace_in_command(result: Result, text: str, replacement: str = "") -> Result:
    """Takes our changes out of the command line that the module reports."""
    return {**result, "cmd": result["cmd"].replace(text, replacement, 1)} if "cmd" in result else result


def without_sshpass(result: Result) -> Result:
    return {**result, "cmd": re.sub(r"^sshpass -d\d+ ", "", result["cmd"])} if "cmd" in result else result


def with_broker_as_shell(result: Result) -> Result:
    """The module's command line names a remote shell that a carried copy never ran."""

    def rewrite(word: "re.Match[str]") -> str:
        return "--rsh=ssh-broker" if word["shell"] else word[0]

    pattern = rf"(?P<shell>(?:--rsh[= ]|-e ?){SHELL_WORD})|{SHELL_WORD}"
    return {**result, "cmd": re.sub(pattern, rewrite, result["cmd"])} if "cmd" in result else result
