"""A stand-in for macOS's rsync: the real rsync, given the habits of openrsync that matter to a transport.

As a client, it ignores --blocking-io, gives its remote shell one non-blocking socket, spells options out, and quotes no
path. As a server, it says nothing until it has heard from the client.
"""
import os
import re
import select
import shlex
import socket
import subprocess
import sys
import threading

RSYNC = os.path.join(os.path.dirname(sys.executable), "rsync")
SPELT_OUT = {
    "r": ["-r", "--dirs"],
    "R": ["--relative"],
    "b": ["--backup"],
    "m": ["--prune-empty-dirs"],
    "E": ["--executability"],
}


def respell(word: str) -> list[str]:
    bundle = re.fullmatch(r"-([A-Za-z]*?)(e\.\w*)?", word)
    if not bundle:
        return ["--ignore-non-existing" if word == "--existing" else re.sub(r"\\(.)", r"\1", word)]
    words = [spelt for letter in bundle[1] for spelt in SPELT_OUT.get(letter, [f"-{letter}"])]
    return words + ([f"-{bundle[2]}"] if bundle[2] else [])


def remote_shell(shell: str, words: list[str]) -> int:
    server = words.index("--server") + 1
    words = [*words[:server], "-h", *(spelt for word in words[server:] for spelt in respell(word))]
    ours, theirs = socket.socketpair()
    theirs.setblocking(False)
    with theirs:
        command = [*shlex.split(bytes.fromhex(shell).decode()), *words]
        child = subprocess.Popen(command, stdin=theirs.fileno(), stdout=theirs.fileno(), close_fds=False)

    def send() -> None:
        try:
            while data := os.read(0, 1 << 16):
                ours.sendall(data)
            ours.shutdown(socket.SHUT_WR)
        except OSError:
            pass  # the shell has gone, and its status says why

    threading.Thread(target=send, daemon=True).start()
    try:
        while data := ours.recv(1 << 16):
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
    except ConnectionError:
        pass  # likewise
    return child.wait()


def client(words: list[str]) -> None:
    shell, kept = os.environ.get("RSYNC_RSH", "ssh"), []
    remaining = iter(words)
    for word in remaining:
        if word == "-e" or word.startswith("--rsh="):
            shell = next(remaining) if word == "-e" else word.partition("=")[2]
        else:
            kept.append(word)
    through_us = f"{sys.executable} -I {__file__} --remote-shell {shell.encode().hex()}"
    os.execv(RSYNC, [RSYNC, "--blocking-io", f"--rsh={through_us}", *kept])


def main(words: list[str]) -> int:
    if words[0] == "--version":
        print("openrsync: protocol version 29")
    elif words[0] == "--remote-shell":
        return remote_shell(words[1], words[2:])
    elif words[0] == "--server":
        select.select([0], [], [])
        os.execv(RSYNC, [RSYNC, *words])
    else:
        client(words)
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
