"""Messages between a task, the hub and a worker: a JSON object, and any number of byte strings."""
import json
import struct
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

LENGTH = struct.Struct(">Q")


class Frame(NamedTuple):
    fields: Dict[str, Any]
    blobs: List[bytes]


def encode(fields: Dict[str, Any], blobs: Sequence[bytes] = ()) -> bytes:
    body = b"".join(LENGTH.pack(len(part)) + part for part in (json.dumps(fields).encode(), *blobs))
    return LENGTH.pack(len(body)) + body


def decode(body: bytes) -> Frame:
    """`body` is a frame less its own length."""
    parts, at = [], 0
    while at < len(body):
        start = at + LENGTH.size
        at = start + LENGTH.unpack_from(body, at)[0]
        parts.append(body[start:at])
    return Frame(json.loads(parts[0]), parts[1:])


def take(buffer: bytearray) -> Optional[Frame]:
    """Removes the first frame, if all of it is there."""
    if len(buffer) < LENGTH.size:
        return None
    end = LENGTH.size + LENGTH.unpack_from(buffer)[0]
    if len(buffer) < end:
        return None
    body = bytes(buffer[LENGTH.size:end])
    del buffer[:end]
    return decode(body)
