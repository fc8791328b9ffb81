"""Post-quantum key exchange, and rekeys that we start."""
import contextlib
import os
import socket
import struct
import threading

import pytest
from helpers import assert_one_line, assert_survives, exchanges, output, start_held
from lab import wait_until
from lab.sshd import NEW_SSHD, version_of

MLKEM, SNTRUP, OLD_SNTRUP = "mlkem768x25519-sha256", "sntrup761x25519-sha512", "sntrup761x25519-sha512@openssh.com"
HYBRIDS = [("", OLD_SNTRUP), *([(NEW_SSHD, MLKEM), (NEW_SSHD, SNTRUP)] if NEW_SSHD else [])]
each_hybrid = pytest.mark.parametrize("program, method", HYBRIDS)


@pytest.mark.parametrize("program", ["", *filter(None, [NEW_SSHD])])
def test_it_is_post_quantum_by_default(lab, program):
    prefix = MLKEM if version_of(lab.key_host(program=program).program) >= (9, 9) else SNTRUP
    output(lab.ssh("host", "true"))
    assert lab.status()["connections"][0]["kex"].startswith(prefix)
    assert f"key exchange {prefix}" in " ".join(output(lab.broker("status")).split())


# sntrup761 costs sshd so much time that each method gets one cipher, and a cheap method gets the others.
REKEYS = [(program, method, "aes256-gcm@openssh.com") for program, method in HYBRIDS]
CHEAP = (NEW_SSHD, MLKEM) if NEW_SSHD else ("", "curve25519-sha256")
REKEYS += [(*CHEAP, cipher) for cipher in ("chacha20-poly1305@openssh.com", "aes256-ctr")]


@pytest.mark.parametrize("program, method, cipher", REKEYS)
@pytest.mark.parametrize("who", ["server", "client", "both"])
def test_data_survives_rekeys_both_ways(lab, program, method, who, cipher):
    lab.settings.write_text('[[host]]\nmatch = "*"\ncompression = true\n')
    limit = "1M" if method.startswith("sntrup") else "200K"
    server = lab.key_host(program=program, LogLevel="DEBUG1", RekeyLimit="default" if who == "client" else limit)
    options = [f"-oKexAlgorithms={method}", f"-c{cipher}", "-mhmac-sha2-512", *(["-C"] if "ctr" in cipher else [])]
    options += [] if who == "server" else ["-oRekeyLimit=150K"]
    data = os.urandom(6_000_000)
    result = lab.ssh(*options, "host", "cat", input=data)
    assert result.returncode == 0 and result.stdout == data, result.stderr
    assert exchanges(server) > 2 and server.connections() == 1


def test_the_strictest_caller_sets_the_limit_and_time_counts_on_an_idle_connection(lab):
    server = lab.key_host(LogLevel="DEBUG1")
    held = start_held(lab, "host")
    output(lab.ssh("host", "head -c 3000000 /dev/zero"))
    assert exchanges(server) == 1
    output(lab.ssh("-oRekeyLimit=default 1s", "host", "true"))
    wait_until(lambda: exchanges(server) > 2)
    assert_survives(held)
    assert server.connections() == 1


@pytest.mark.parametrize("value", ["8", "lots", "1X", "1G soon", "1G 1h 1h", "-1G"])
def test_a_bad_limit_is_refused(lab, value):
    assert_one_line(lab.ssh(f"-oRekeyLimit={value}", "127.0.0.1", "true"), "RekeyLimit", value)


def strings(*values):
    return b"".join(struct.pack(">I", len(value)) + value for value in values)


def tamper(listener, server, change):
    """Passes one connection on, with the server's public value changed."""
    client = listener.accept()[0]
    upstream = socket.create_connection((server.address, server.port))

    def send():
        with contextlib.suppress(OSError):
            while data := client.recv(1 << 16):
                upstream.sendall(data)

    threading.Thread(target=send, daemon=True).start()
    stream = upstream.makefile("rb")
    client.sendall(stream.readline())
    while True:
        length = stream.read(4)
        packet = stream.read(struct.unpack(">I", length)[0])
        if packet[1] == 31:
            break
        client.sendall(length + packet)
    rest, fields = packet[2:], []
    for _ in range(3):
        size = struct.unpack(">I", rest[:4])[0]
        fields.append(rest[4 : 4 + size])
        rest = rest[4 + size :]
    payload = bytes([31]) + strings(fields[0], change(fields[1]), fields[2])
    padding = 8 + -(len(payload) + 5) % 8
    client.sendall(struct.pack(">IB", len(payload) + padding + 1, padding) + payload + bytes(padding))
    return client, upstream


CHANGES = {
    "short": (lambda value: value[:-1], "public value"),
    "long": (lambda value: value + b"\0", "public value"),
    "empty": (lambda value: b"", "public value"),
    "zero point": (lambda value: value[:-32] + bytes(32), "public value"),
    "ciphertext": (lambda value: bytes([value[0] ^ 1]) + value[1:], "signature"),
    "point": (lambda value: value[:-2] + bytes([value[-2] ^ 1]) + value[-1:], "signature"),
}


@each_hybrid
def test_a_changed_reply_is_refused(lab, program, method):
    server = lab.key_host(program=program, **({"PerSourcePenalties": "no"} if program else {}))
    for change, words in CHANGES.values():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(60)
            port = listener.getsockname()[1]
            caller = lab.start_ssh(f"-oKexAlgorithms={method}", "-p", port, "127.0.0.1", "true")
            ends = tamper(listener, server, change)
            errors = caller.communicate(timeout=60)[1]
        assert caller.returncode == 255 and words in errors and errors.count("\n") == 1
        for end in ends:
            end.close()
    output(lab.ssh("host", "true"))


@pytest.mark.parametrize("cipher", ["chacha20-poly1305@openssh.com", "aes256-gcm@openssh.com"])
@pytest.mark.parametrize("own_macs", [[], ["-oMACs=umac-128-etm@openssh.com"]])
def test_a_cipher_with_its_own_tag_needs_no_mac_in_common(lab, cipher, own_macs):
    rekeys = {"RekeyLimit": "100K", "KexAlgorithms": "curve25519-sha256", "LogLevel": "DEBUG1"}
    server = lab.key_host(Ciphers=cipher, MACs="umac-128-etm@openssh.com", **rekeys)
    assert len(output(lab.ssh(*own_macs, "host", "head -c 3000000 /dev/zero"))) == 3_000_000
    assert exchanges(server) > 1
