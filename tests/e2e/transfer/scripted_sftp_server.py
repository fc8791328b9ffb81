"""Stands between sshd and OpenSSH's sftp-server, and adds the fault that a file names.

usage: scripted_sftp_server.py FAULT_FILE FOLDER SFTP_SERVER
"""
import os
import resource
import struct
import subprocess
import sys

OPEN, CLOSE, READ, WRITE, FSETSTAT, OPENDIR, READDIR, STAT = 3, 4, 5, 6, 10, 11, 12, 17
VERSION, STATUS, HANDLE, DATA, NAME = 2, 101, 102, 103, 104
FAILURE = 4
open_handles = []


def string(data):
    return struct.pack(">I", len(data)) + data


def receive(file):
    header = file.read(4)
    return file.read(struct.unpack(">I", header)[0]) if header else sys.exit()


def send(file, packet):
    file.write(string(packet))
    file.flush()


def refusal(request):
    return bytes([STATUS]) + request[1:5] + struct.pack(">I", FAILURE) + string(b"") + string(b"")


def offset_of(request):
    return struct.unpack_from(">Q", request, 9 + struct.unpack_from(">I", request, 5)[0])[0]


def answer(fault, argument, request, ask):
    kind = request[0]
    if fault == "short-reads" and kind == READ:
        return ask(request[:-4] + struct.pack(">I", min(20_000, struct.unpack(">I", request[-4:])[0])))
    if fault == "reads-of" and kind == READ:
        return bytes([DATA]) + request[1:5] + string(bytes(int(argument)))
    if (fault, kind) in (("write", WRITE), ("read", READ)) and 500_000 < offset_of(request) < 1_000_000:
        return refusal(request)
    if (fault, kind) in (("close", CLOSE), ("truncate", FSETSTAT), ("blind", FSETSTAT), ("blind", STAT)):
        return refusal(request)
    if fault == "exit" and kind in (CLOSE, READ):
        sys.exit()
    if fault == "unstated-handles" and kind in (OPEN, OPENDIR) and len(open_handles) == int(argument):
        return refusal(request)
    reply = ask(request)
    if reply[0] == HANDLE:
        open_handles.append(reply[5:])
    elif kind == CLOSE:
        open_handles.remove(request[5:])
    if fault == "name" and kind == READDIR and reply[0] == NAME:
        regular = struct.pack(">II", 4, 0o100644)
        return reply[:5] + struct.pack(">I", 1) + string(argument.encode()) + string(b"") + regular
    return reply[:1] + b"\xff\xff\xff\xff" + reply[5:] if fault == "wrong-id" and kind == OPEN else reply


def main():
    with open(sys.argv[1]) as file:
        fault, _, argument = file.read().partition(" ")
    if fault == "handles":
        resource.setrlimit(resource.RLIMIT_NOFILE, (int(argument), int(argument)))
    server = subprocess.Popen(
        [sys.argv[3], "-d", sys.argv[2]], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )

    def ask(request):
        send(server.stdin, request)
        return receive(server.stdout)

    if fault == "chatter":
        os.write(1, b"Welcome to this host\n")
    # "batches 4 3" waits for 4 requests, answers all but the greeting in reverse, and then does so for 3 more.
    batches = [int(count) for count in argument.split()] if fault == "batches" else []
    while True:
        count = batches.pop(0) if batches else 1
        replies = [answer(fault, argument, receive(sys.stdin.buffer), ask) for _ in range(count)]
        for reply in sorted(reversed(replies), key=lambda reply: reply[0] != VERSION):
            send(sys.stdout.buffer, reply)


if __name__ == "__main__":
    main()
