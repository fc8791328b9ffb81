"""The client-daemon protocol, for tests that play one of its ends."""
import struct

VERSION = 2


def frame(kind, payload=b""):
    return struct.pack(">IB", len(payload), kind) + payload


def text(value):
    return struct.pack(">I", len(value)) + value.encode()


def hello(version):
    return frame(1, struct.pack(">II", version, 0))


def welcome(version, release):
    return frame(2, struct.pack(">I", version) + text(release) + struct.pack(">I", 4096))


HELLO = hello(VERSION)
