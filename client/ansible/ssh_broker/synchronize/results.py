"""What a synchronize reports. It reads as stock's does, but never as if a password had been given when none was."""
from ..compat import Result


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
