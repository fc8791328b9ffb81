"""Whatever a server sends costs only its own caller, and never reaches a terminal or the log raw."""
import asyncio
import re
import warnings

import pytest

from lab import Lab
from lab import scripted_server as ssh
from lab.scripted_server import PROTECTIONS, HostKey, ScriptedServer, message, mpint, pack

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # it imports ciphers that `cryptography` has deprecated
    import asyncssh

NASTY = "before\x1b]0;title\x07\x9b2J\rafter"
TAMED = r"before\033]0;title\007\302\2332J\015after"
RAW_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")
LARGE_MODULUS = 2**2203 - 1  # a Mersenne prime


@pytest.fixture(scope="module")
def shared():
    with Lab() as lab:
        server = lab.key_host("healthy")
        assert lab.ssh("healthy", "true").returncode == 0
        yield lab, server


@pytest.fixture
def lab(shared):
    """One daemon meets every server, and afterwards still serves the connection that it had before."""
    lab, healthy = shared
    lab.prompts.unlink(missing_ok=True)
    yield lab
    assert lab.ssh("healthy", "echo served").stdout == "served\n"
    assert healthy.logins() == 1
    assert not RAW_CONTROL.search(lab.socket.with_suffix(".sock.log").read_bytes().decode())


class Call:
    """A client, and the server's end of its connection."""

    def __init__(self, lab, *options, protection="gcm"):
        server = ScriptedServer(lab.next_address())
        lab.parts.append(server)
        lab.add_host("hostile", server.address, server.port, server.known_hosts_line())
        self.client = lab.start_ssh(*options, "hostile", "command", env=lab.askpass("123456"), text=False)
        self.peer = server.accept(protection)

    def ends(self, status):
        self.stdout, self.stderr = (stream.decode() for stream in self.client.communicate(timeout=60))
        assert not RAW_CONTROL.search(self.stderr)
        assert self.client.returncode == status, self.stderr
        return self

    def fails(self, reason):
        assert reason in self.ends(255).stderr
        return self


every_protection = pytest.mark.parametrize("protection", PROTECTIONS)


@every_protection
def test_a_server_that_keeps_the_rules_is_served_across_a_rekey(lab, protection):
    call = Call(lab, protection=protection)
    call.peer.reach_command()
    call.peer.exchange_keys()
    call.peer.finish("output", status=7)
    assert call.ends(7).stdout == "output"


@pytest.mark.parametrize("name", ["ext-info-c", "kex-strict-c-v00@openssh.com"])
def test_a_pseudo_algorithm_is_no_key_exchange(lab, name):
    call = Call(lab)
    call.peer.offer(name)
    call.fails("no matching key exchange")


def offer_group(call, modulus):
    call.peer.offer("diffie-hellman-group-exchange-sha256")
    call.peer.expect(ssh.GEX_REQUEST)
    call.peer.send(message(ssh.GEX_GROUP, mpint(modulus), mpint(3)))


@pytest.mark.parametrize("modulus", [0, 23, 2**1279 - 1], ids=["zero", "5-bit", "1279-bit"])
def test_a_tiny_group_is_refused(lab, modulus):
    call = Call(lab)
    offer_group(call, modulus)
    assert ssh.GEX_INIT not in call.peer.remaining()
    call.fails("too small" if modulus else "protocol error")


@pytest.mark.parametrize("value", [1, LARGE_MODULUS - 1, LARGE_MODULUS], ids=["1", "p-1", "p"])
def test_a_degenerate_diffie_hellman_value_is_refused(lab, value):
    call = Call(lab)
    offer_group(call, LARGE_MODULUS)
    call.peer.expect(ssh.GEX_INIT)
    key = call.peer.host_key
    call.peer.send(message(ssh.GEX_REPLY, key.blob, mpint(value), key.sign(b"")))
    call.fails("dh public value is out of range")


def test_a_known_key_needs_its_own_signature(lab):
    call = Call(lab)
    call.peer.offer()
    call.peer.reply(signer=HostKey())
    call.fails("verify hostkey signature")


def test_a_short_service_reply_is_not_completed_from_its_padding(lab):
    call = Call(lab, protection="chacha")
    call.peer.exchange_keys()
    call.peer.expect(ssh.SERVICE_REQUEST)
    # The payload moves down one byte and leaves a copy of its "s" behind, so an over-read sees the whole name.
    payload, padding = message(ssh.SERVICE_ACCEPT, len("ssh-userauth")) + b"s", b"h-userauth".ljust(17)
    call.peer.write(call.peer.seal(pack(bytes([len(padding)]) + payload + padding)))
    call.fails("Invalid response")


def test_a_huge_count_of_extensions_is_not_counted_through(lab):
    call = Call(lab)
    call.peer.reach_authentication()
    call.peer.send(*[message(ssh.EXT_INFO, 0xFFFFFFFF)] * 100)
    call.peer.admit()
    call.peer.finish()
    call.ends(0)


def reach_packets(lab, protection):
    call = Call(lab, protection=protection or "gcm")
    if protection:
        call.peer.reach_command()
    return call


@pytest.mark.parametrize("protection", ["", *PROTECTIONS])
@pytest.mark.parametrize("length", [0, 4, 33, (256 << 10) + 16, 0xFFFFFFF0])
def test_a_bad_packet_length_ends_the_connection(lab, protection, length):
    call = reach_packets(lab, protection)
    call.peer.write(call.peer.seal(pack(length) + bytes(60)))
    call.fails("bad packet length")


@pytest.mark.parametrize("protection", ["", *PROTECTIONS])
@pytest.mark.parametrize("padding", ["too short", "leaves no payload", "past the start"])
def test_a_bad_padding_length_ends_the_connection(lab, protection, padding):
    call = reach_packets(lab, protection)
    packet = bytearray(call.peer.outgoing.frame(message(ssh.IGNORE, "words")))
    packet[4] = {"too short": 3, "leaves no payload": len(packet) - 5, "past the start": 255}[padding]
    call.peer.write(call.peer.seal(bytes(packet)))
    call.fails("bad padding length")


@every_protection
@pytest.mark.parametrize("offset", [20, -1], ids=["data", "tag"])
def test_a_flipped_bit_is_caught_before_any_of_the_packet_is_passed_on(lab, protection, offset):
    call = reach_packets(lab, protection)
    sealed = bytearray(call.peer.seal(call.peer.outgoing.frame(message(ssh.DATA, call.peer.channel, "x" * 40))))
    sealed[offset] ^= 1
    call.peer.write(sealed)
    assert call.fails("corrupted MAC").stdout == ""


def test_the_host_key_may_not_change_in_a_rekey(lab):
    call = reach_packets(lab, "gcm")
    call.peer.host_key = HostKey()
    call.peer.exchange_keys()
    call.peer.finish("from the impostor")
    assert call.fails("the host key changed in a rekey").stdout == ""


def test_a_failed_rekey_is_reported(lab):
    call = reach_packets(lab, "gcm")
    call.peer.offer()
    call.peer.reply(signer=HostKey())
    call.fails("verify hostkey signature")


def test_a_login_cannot_succeed_inside_the_key_exchange(lab):
    call = Call(lab)
    call.peer.offer()
    call.peer.send(message(ssh.AUTH_SUCCESS))
    call.fails("a bad packet in place of the ECDH_REPLY")


def test_messages_cannot_pile_up_during_a_key_exchange(lab):
    call = Call(lab)
    call.peer.offer()
    call.peer.send(*[message(49, bytes(1000))] * 100)
    call.fails("a bad packet in place of the ECDH_REPLY")


def test_a_flood_of_harmless_messages_is_read_and_answered(lab):
    call = reach_packets(lab, "mac")
    call.peer.send(
        *[
            message(ssh.IGNORE, ""),
            message(ssh.DEBUG, True, NASTY, ""),
            message(ssh.GLOBAL_REQUEST, "nonsense", True),
            message(ssh.DATA, 4711, "stray"),
        ]
        * 2000
    )
    for _ in range(2000):
        call.peer.expect(ssh.REQUEST_FAILURE)
    call.peer.finish("output")
    assert (call.ends(0).stdout, call.stderr) == ("output", "")


@pytest.mark.parametrize(
    "kind, place",
    [
        ("session", ()),
        ("auth-agent@openssh.com", ()),
        ("x11", ("localhost", 1)),
        ("forwarded-tcpip", ("localhost", 1, "localhost", 1)),
        ("forwarded-streamlocal@openssh.com", ("/none", "")),
    ],
)
def test_a_channel_that_nobody_asked_for_is_refused(lab, kind, place):
    call = reach_packets(lab, "gcm")
    call.peer.send(message(ssh.OPEN, kind, 99, 1000, 1000, *place))
    assert call.peer.expect(ssh.OPEN_FAILURE).number() == 99
    call.peer.finish()
    call.ends(0)


def test_a_flood_of_banners_ends_the_login(lab):
    call = Call(lab)
    call.peer.reach_authentication()
    call.peer.send(*[message(ssh.BANNER, "hello\n", "")] * 40)
    assert call.fails("more than 16 banners").stderr.count("hello") <= 17


@pytest.mark.parametrize(
    "prompts, reason",
    [(["x" * 20_000], "prompt is over the limit"), (["Code: "] * 33, "33 questions at once")],
    ids=["long", "many"],
)
def test_oversize_prompts_are_never_shown(lab, prompts, reason):
    call = Call(lab)
    call.peer.reach_prompts()
    call.peer.send(
        message(ssh.INFO_REQUEST, "", "", "", len(prompts)) + b"".join(pack(prompt, False) for prompt in prompts)
    )
    call.fails(reason)
    assert lab.asked() == []


def test_endless_rounds_of_questions_end_the_login(lab):
    call = Call(lab)
    call.peer.reach_prompts()
    call.peer.send(*[message(ssh.INFO_REQUEST, "", "", "", 0)] * 40)
    call.fails("more than 32 rounds")


def test_control_characters_in_a_banner_are_escaped(lab):
    call = Call(lab)
    call.peer.reach_authentication()
    call.peer.send(message(ssh.BANNER, f"{NASTY}\r\n\tgrüß\n", ""))
    call.peer.admit()
    call.peer.finish(NASTY)
    assert call.ends(0).stderr == f"{TAMED}\n\tgrüß\n"
    assert call.stdout == NASTY


def test_control_characters_in_a_list_of_methods_are_escaped(lab):
    call = Call(lab, "-v")
    call.peer.reach_authentication()
    call.peer.send(message(ssh.AUTH_FAILURE, NASTY, False))
    call.fails(f"Permission denied ({TAMED})")


@pytest.mark.parametrize("stage", ["offer", "reach_authentication", "reach_command"])
def test_control_characters_in_a_disconnect_reason_are_escaped(lab, stage):
    call = Call(lab)
    getattr(call.peer, stage)()
    logged = lab.log().count(TAMED)
    call.peer.send(message(ssh.DISCONNECT, 2, NASTY + "\nforged line", ""))
    call.fails(TAMED + r"\012forged line")
    status = lab.broker("status", "--all", input=b"").stdout.decode()
    assert "forged" in status and not RAW_CONTROL.search(status)
    assert lab.log().count(TAMED) > logged


class NastyQuestioner(asyncssh.SSHServer):
    def kbdint_auth_supported(self):
        return True

    def get_kbdint_challenge(self, username, lang, submethods):
        return NASTY, NASTY, "", [(NASTY, False)]

    def validate_kbdint_response(self, username, responses):
        return responses == ["123456"]


def test_control_characters_in_a_prompt_are_escaped(lab):
    async def call():
        key, address = asyncssh.generate_private_key("ssh-ed25519"), lab.next_address()
        async with asyncssh.listen(
            address,
            0,
            server_factory=NastyQuestioner,
            server_host_keys=[key],
            gss_host=None,
            process_factory=lambda process: process.exit(3),
        ) as server:
            port = server.sockets[0].getsockname()[1]
            lab.add_host("questioner", address, port, f"[{address}]:{port} {key.export_public_key().decode()}")
            return await asyncio.to_thread(
                lab.ssh, "questioner", "command", env={**lab.askpass("123456"), "BROKER_REUSE": "no"}
            )

    result = asyncio.run(call())
    assert result.returncode == 3, result.stderr
    assert [prompt.count(TAMED) for prompt in lab.asked()] == [3]


@pytest.mark.parametrize("status", [None, 256], ids=["none", "wraps to 0"])
def test_a_channel_without_a_usable_exit_status_is_a_failure(lab, status):
    call = reach_packets(lab, "gcm")
    call.peer.finish("output", status)
    assert call.ends(255).stdout == "output"


@pytest.mark.parametrize("status, expected", [(3010, 194), (0xC0000005, 5)])
def test_a_windows_status_keeps_its_low_byte(lab, status, expected):
    call = reach_packets(lab, "gcm")
    call.peer.finish("output", status)
    call.ends(expected)


def test_data_far_beyond_the_window_ends_that_command_alone(lab):
    call = reach_packets(lab, "gcm")
    # Nobody reads the client's output yet, so the window stays nearly shut.
    call.peer.send(*[message(ssh.DATA, call.peer.channel, b"x" * 0x8000)] * (4 * call.peer.window // 0x8000))
    call.peer.finish()
    assert len(call.fails("more data than the window allows").stdout) < 4 * call.peer.window
    call.client = lab.start_ssh("hostile", "command", text=False)
    call.peer.start_command()
    call.peer.finish("output", status=7)
    call.ends(7)


@pytest.mark.parametrize("identities_only", ["yes", "no"])
def test_nothing_is_forwarded_to_a_changed_host_that_asks_for_no_credential(lab, identities_only):
    lab.configure(f"Host hostile\n  IdentityAgent {lab.folder}/agent")
    changed = ["-oStrictHostKeyChecking=no", f"-oUserKnownHostsFile={lab.folder}/changed"]
    (lab.folder / "changed").write_text("* " + lab.key().with_suffix(".pub").read_text())
    call = Call(lab, "-A", "-R", "1:localhost:1", f"-oIdentitiesOnly={identities_only}", *changed)
    call.peer.reach_command()
    call.peer.send(message(ssh.OPEN, "auth-agent@openssh.com", 5, 9999, 9999))
    call.peer.expect(ssh.OPEN_FAILURE)
    call.peer.finish()
    assert call.peer.requests == [b"exec"] and "forwarding is disabled" in call.ends(0).stderr


def test_a_message_that_is_cut_short_ends_the_connection(lab):
    call = reach_packets(lab, "gcm")
    call.peer.send(message(ssh.DATA, call.peer.channel, 1000) + b"short")
    assert call.fails("ends too early").stdout == ""


def test_a_server_that_is_slow_to_open_a_session_is_not_taken_for_dead(lab):
    call = Call(lab, "-oConnectTimeout=4")
    call.peer.reach_authentication()
    call.peer.admit(after_keepalives=5)
    call.peer.finish("output", status=7)
    assert call.ends(7).stdout == "output"
