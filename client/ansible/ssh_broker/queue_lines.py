"""A `become` command that waits for a session says so on stderr, which `raw` and `script` would take for their own."""
import re
from typing import Any, Tuple

QUEUE_LINE = re.compile(rb"^broker: (waiting for|got) a session on .*\n", re.MULTILINE)


def drop_from_results(connection: Any) -> None:
    def exec_command(*words: Any, **named: Any) -> Tuple[int, bytes, bytes]:
        status, output, errors = type(connection).exec_command(connection, *words, **named)
        return status, output, QUEUE_LINE.sub(b"", errors)

    connection.exec_command = exec_command
