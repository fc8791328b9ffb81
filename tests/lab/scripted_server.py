"""An SSH server that a test drives message by message, so that it can break any rule. It listens on loopback."""
import base64
import hashlib
import hmac
import os
import socket
from typing import Optional, Union

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.poly1305 import Poly1305
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

# RFC 4250 section 4.1.2, RFC 4256, RFC 4419 and RFC 8308
DISCONNECT, IGNORE, DEBUG, SERVICE_REQUEST, SERVICE_ACCEPT, EXT_INFO = 1, 2, 4, 5, 6, 7
KEXINIT, NEWKEYS, KEX_INIT, KEX_REPLY, GEX_GROUP, GEX_INIT, GEX_REPLY, GEX_REQUEST = 20, 21, 30, 31, 31, 32, 33, 34
AUTH_REQUEST, AUTH_FAILURE, AUTH_SUCCESS, BANNER, INFO_REQUEST, INFO_RESPONSE = 50, 51, 52, 53, 60, 61
GLOBAL_REQUEST, REQUEST_FAILURE, OPEN, OPEN_CONFIRMATION, OPEN_FAILURE = 80, 82, 90, 91, 92
DATA, EOF, CLOSE, REQUEST, SUCCESS = 94, 96, 97, 98, 99

# Each way to protect a packet, as a cipher and a MAC.
PROTECTIONS = {
    "mac": ("aes128-ctr", "hmac-sha2-256"),
    "etm": ("aes128-ctr", "hmac-sha2-256-etm@openssh.com"),
    "gcm": ("aes128-gcm@openssh.com", "hmac-sha2-256"),
    "chacha": ("chacha20-poly1305@openssh.com", "hmac-sha2-256"),
}
VERSION = b"SSH-2.0-scripted"
TIMEOUT_SECONDS = 60

Field = Union[bool, int, bytes, str]


def pack(*fields: Field) -> bytes:
    """SSH's encoding of booleans, 32-bit numbers and strings."""

    def one(field: Field) -> bytes:
        if isinstance(field, int):
            return field.to_bytes(1 if isinstance(field, bool) else 4, "big")
        data = field.encode() if isinstance(field, str) else field
        return pack(len(data)) + data

    return b"".join(map(one, fields))


def message(number: int, *fields: Field) -> bytes:
    return bytes([number]) + pack(*fields)


def mpint(number: int) -> bytes:
    return number.to_bytes(number.bit_length() // 8 + 1, "big") if number else b""


class Fields:
    def __init__(self, data: bytes) -> None:
        self.rest = data

    def take(self, size: int) -> bytes:
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def number(self) -> int:
        return int.from_bytes(self.take(4), "big")

    def string(self) -> bytes:
        return self.take(self.number())


class HostKey:
    def __init__(self) -> None:
        self.private = Ed25519PrivateKey.generate()
        self.blob = pack("ssh-ed25519", self.private.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw))

    def sign(self, data: bytes) -> bytes:
        return pack("ssh-ed25519", self.private.sign(data))


class Direction:
    """The keys of one direction. `protection` is empty before the first exchange."""

    def __init__(self, protection: str = "", iv: bytes = b"", key: bytes = b"", mac_key: bytes = b"") -> None:
        self.protection, self.key, self.mac_key = protection, key, mac_key[:32]
        self.nonce = int.from_bytes(iv[:12], "big")
        self.block_size = 8 if protection in ("", "chacha") else 16
        self.tag_size = {"": 0, "mac": 32, "etm": 32}.get(protection, 16)
        if protection in ("mac", "etm"):
            self.stream = Cipher(algorithms.AES(key[:16]), modes.CTR(iv[:16])).encryptor()

    def frame(self, payload: bytes) -> bytes:
        counted = len(payload) + (5 if self.protection in ("", "mac") else 1)
        padding = 4 + -(counted + 4) % self.block_size
        return pack(bytes([padding]) + payload + bytes(padding))

    def seal(self, sequence: int, packet: bytes) -> bytes:
        length, body = packet[:4], packet[4:]
        if self.protection == "mac":
            return self.stream.update(packet) + self._mac(sequence, packet)
        if self.protection == "etm":
            sealed = length + self.stream.update(body)
            return sealed + self._mac(sequence, sealed)
        if self.protection == "gcm":
            return length + AESGCM(self.key[:16]).encrypt(self._next_nonce(), body, length)
        if self.protection == "chacha":
            sealed = self._chacha(1, 0, sequence, length) + self._chacha(0, 1, sequence, body)
            return sealed + Poly1305.generate_tag(self._chacha(0, 0, sequence, bytes(32)), sealed)
        return packet

    def open_length(self, sequence: int, head: bytes) -> int:
        if self.protection == "mac":
            head = self.stream.update(head)
        return Fields(self._chacha(1, 0, sequence, head) if self.protection == "chacha" else head).number()

    def open_body(self, sequence: int, body: bytes, tag: bytes) -> bytes:
        if self.protection == "gcm":
            return AESGCM(self.key[:16]).decrypt(self._next_nonce(), body + tag, pack(len(body)))
        if self.protection == "chacha":
            return self._chacha(0, 1, sequence, body)
        return self.stream.update(body) if self.protection else body

    def _mac(self, sequence: int, data: bytes) -> bytes:
        return hmac.digest(self.mac_key, pack(sequence) + data, "sha256")

    def _next_nonce(self) -> bytes:
        self.nonce += 1
        return (self.nonce - 1).to_bytes(12, "big")

    def _chacha(self, half: int, block: int, sequence: int, data: bytes) -> bytes:
        nonce = block.to_bytes(8, "little") + sequence.to_bytes(8, "big")
        return Cipher(algorithms.ChaCha20(self.key[32 * half :][:32], nonce), None).encryptor().update(data)


class Peer:
    """The server's end of one connection. Each step does the right thing unless it is told otherwise."""

    def __init__(self, link: socket.socket, host_key: HostKey, protection: str, version: bytes = VERSION) -> None:
        self.version = version
        self.link, self.input, self.host_key, self.protection = link, link.makefile("rb"), host_key, protection
        self.outgoing, self.incoming = Direction(), Direction()
        self.sent = self.received = self.channel = self.window = 0
        self.session_id = self.transcript = b""
        self.requests: list[bytes] = []  # that started the command
        link.settimeout(TIMEOUT_SECONDS)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.write(version + b"\r\n")
        self.client_version = self.input.readline().rstrip()

    def write(self, data: bytes) -> None:
        """A client that has hung up is what most tests expect, so that is no error here."""
        try:
            self.link.sendall(data)
        except ConnectionError:
            pass

    def seal(self, packet: bytes) -> bytes:
        """Protects a packet, however wrong its length and padding are."""
        self.sent += 1
        return self.outgoing.seal(self.sent - 1, packet)

    def send(self, *payloads: bytes) -> None:
        self.write(b"".join(self.seal(self.outgoing.frame(payload)) for payload in payloads))

    def receive(self) -> Optional[bytes]:
        """Nothing once the client has hung up."""
        try:
            if len(head := self.input.read(4)) < 4:
                return None
            body = self.input.read(self.incoming.open_length(self.received, head))
            body = self.incoming.open_body(self.received, body, self.input.read(self.incoming.tag_size))
        except ConnectionError:
            return None
        self.received += 1
        return body[1 : -body[0]]

    def expect(self, number: int) -> Fields:
        """Skips other messages."""
        while (payload := self.receive()) is not None:
            if payload[0] == number:
                return Fields(payload[1:])
        raise AssertionError(f"the client hung up before message {number}")

    def remaining(self) -> list[int]:
        """The numbers of all that the client sends until it hangs up."""
        return [payload[0] for payload in iter(self.receive, None)]

    def offer(self, key_exchange: str = "curve25519-sha256") -> None:
        cipher, mac = PROTECTIONS[self.protection]
        ours = (
            bytes([KEXINIT])
            + os.urandom(16)
            + pack(key_exchange, "ssh-ed25519", cipher, cipher, mac, mac, "none", "none", "", "", False, 0)
        )
        # The client speaks first, except in a rekey: one that dislikes our offer hangs up without making its own.
        theirs = None if self.session_id else self.expect(KEXINIT)
        self.send(ours)
        theirs = theirs or self.expect(KEXINIT)
        self.transcript = pack(self.client_version, self.version, bytes([KEXINIT]) + theirs.rest, ours)

    def reply(self, signer: Optional[HostKey] = None) -> tuple[bytes, bytes]:
        """RFC 8731. Gives the shared secret and the exchange hash."""
        theirs, private = self.expect(KEX_INIT).string(), X25519PrivateKey.generate()
        ours = private.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
        secret = pack(mpint(int.from_bytes(private.exchange(X25519PublicKey.from_public_bytes(theirs)), "big")))
        digest = hashlib.sha256(self.transcript + pack(self.host_key.blob, theirs, ours) + secret).digest()
        self.send(message(KEX_REPLY, self.host_key.blob, ours, (signer or self.host_key).sign(digest)))
        return secret, digest

    def exchange_keys(self) -> None:
        self.offer()
        secret, digest = self.reply()
        self.session_id = self.session_id or digest

        def derive(letter: int) -> bytes:
            first = hashlib.sha256(secret + digest + bytes([letter]) + self.session_id).digest()
            return first + hashlib.sha256(secret + digest + first).digest()

        self.send(message(NEWKEYS))
        self.expect(NEWKEYS)
        self.incoming = Direction(self.protection, *map(derive, b"ACE"))
        self.outgoing = Direction(self.protection, *map(derive, b"BDF"))

    def reach_authentication(self) -> None:
        """Leaves the client's first request unanswered."""
        self.exchange_keys()
        self.send(message(SERVICE_ACCEPT, self.expect(SERVICE_REQUEST).string()))
        self.expect(AUTH_REQUEST)

    def reach_prompts(self) -> None:
        self.reach_authentication()
        self.send(message(AUTH_FAILURE, "keyboard-interactive", False))
        self.expect(AUTH_REQUEST)

    def admit(self, after_keepalives: int = 0) -> None:
        """Lets the client in, and starts its command on `channel`."""
        self.send(message(AUTH_SUCCESS))
        self.start_command(after_keepalives)

    def start_command(self, after_keepalives: int = 0) -> None:
        request = self.expect(OPEN)
        request.string()
        self.channel, self.window = request.number(), request.number()
        for _ in range(after_keepalives):
            self.expect(GLOBAL_REQUEST)
            self.send(message(REQUEST_FAILURE))
        self.send(message(OPEN_CONFIRMATION, self.channel, 0, 1 << 21, 1 << 15))
        self.requests = []
        while b"exec" not in self.requests:
            self.requests.append(Fields(self.expect(REQUEST).rest[4:]).string())
        self.send(message(SUCCESS, self.channel))

    def reach_command(self) -> None:
        self.reach_authentication()
        self.admit()

    def finish(self, output: str = "", status: Optional[int] = 0) -> None:
        ending = [] if status is None else [message(REQUEST, self.channel, "exit-status", False, status)]
        self.send(
            message(DATA, self.channel, output), message(EOF, self.channel), *ending, message(CLOSE, self.channel)
        )


class ScriptedServer:
    """Takes one connection, and refuses any after it."""

    def __init__(self, address: str) -> None:
        self.listener = socket.create_server((address, 0))
        self.listener.settimeout(TIMEOUT_SECONDS)
        self.address, self.port = address, int(self.listener.getsockname()[1])
        self.host_key = HostKey()
        self.peer: Optional[Peer] = None

    def known_hosts_line(self) -> str:
        return f"[{self.address}]:{self.port} ssh-ed25519 {base64.b64encode(self.host_key.blob).decode()}\n"

    def accept(self, protection: str = "gcm", version: bytes = VERSION) -> Peer:
        with self.listener:
            self.peer = Peer(self.listener.accept()[0], self.host_key, protection, version)
        return self.peer

    def stop(self) -> None:
        self.listener.close()
        if self.peer:
            self.peer.input.close()
            self.peer.link.close()
