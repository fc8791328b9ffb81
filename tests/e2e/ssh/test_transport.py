"""Every algorithm carries data intact to and from a real sshd, and so do rekeys and large packets."""
import hashlib
import random
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import exchanges
from lab import Lab
from lab.lab import BIN
from lab.tools import SSH

DATA = random.Random(1).randbytes(300_001)
PRIVATE = {"BROKER_REUSE": "no"}
LEGACY = re.compile("cbc|diffie.*sha1|sha1-96|md5|^ssh-rsa$")
HOST_KEYS = {
    "ecdsa256": ("ecdsa", "256"),
    "ecdsa384": ("ecdsa", "384"),
    "ecdsa521": ("ecdsa", "521"),
    "rsa": ("rsa", "2048"),
    "ed25519": ("ed25519", "256"),
}


def query(what):
    """What Debian's sshd has too. Certificates and the newer hybrids have tests of their own."""
    ours, stock = (
        subprocess.run([program, "-Q", what], check=True, capture_output=True, text=True).stdout.split()
        for program in (BIN / "broker-ssh", SSH)
    )
    return [name for name in ours if name in stock and "-cert-" not in name]


SUPPORTED = {keyword: query(keyword) for keyword in ("Ciphers", "MACs", "KexAlgorithms", "HostKeyAlgorithms")}
EVERYTHING = {keyword: ",".join(names) for keyword, names in SUPPORTED.items()}
AGREED = {
    "Ciphers": r"kex: \S+ cipher: (\S+)",
    "MACs": r"kex: \S+ cipher: \S+ MAC: (\S+)",
    "KexAlgorithms": r"kex: algorithm: (\S+)",
    "HostKeyAlgorithms": r"kex: host key algorithm: (\S+)",
    "Compression": r"kex: .* compression: (\S+)",
}


def versatile_host(lab, name, **settings):
    """An sshd with every algorithm and every type of host key, which logs what it agrees on."""
    keys = [lab.key(file, kind, "", "-b", bits) for file, (kind, bits) in HOST_KEYS.items()]
    server = lab.key_host(
        name, **{"HostKey": "\nHostKey ".join(map(str, keys)), "LogLevel": "DEBUG1", **EVERYTHING, **settings}
    )
    with lab.known_hosts.open("a") as file:
        file.writelines(f"[{server.address}]:{server.port} {key.with_suffix('.pub').read_text()}" for key in keys)
    return server


@pytest.fixture(scope="module")
def lab():
    with Lab() as made:
        blocks = 'match = "squeezed*"\ncompression = true', 'match = "host"\ncompression = false'
        made.settings.write_text("".join(f"[[host]]\n{block}\n" for block in blocks))
        made.settings.chmod(0o600)
        yield made


@pytest.fixture(scope="module")
def server(lab):
    return versatile_host(lab, "host")


def exchange(lab, *words, data=DATA, **options):
    """The server echoes the data, and reports the checksum of what it got."""
    result = lab.ssh(*words, "{ tee /dev/fd/3 | sha256sum >&2; } 3>&1", input=data, **options)
    assert result.returncode == 0, result.stderr
    assert result.stderr.split()[0].decode() == hashlib.sha256(data).hexdigest()
    assert hashlib.sha256(result.stdout).digest() == hashlib.sha256(data).digest()


def agreed(lab, server, keyword, *options):
    """What a new connection used, in sshd's own words."""
    start = len(server.log())
    exchange(lab, *options, server.name, env=PRIVATE)
    return set(re.findall(AGREED[keyword], server.log()[start:]))


@pytest.mark.parametrize("keyword, name", [(keyword, name) for keyword in SUPPORTED for name in SUPPORTED[keyword]])
def test_each_algorithm_carries_data_both_ways(lab, server, keyword, name):
    needs_mac = ["-c", "aes128-ctr"] if keyword == "MACs" else []
    assert agreed(lab, server, keyword, f"-o{keyword}={name}", *needs_mac) == {name}


@pytest.mark.parametrize("cipher", ["aes256-cbc", "3des-cbc"])
def test_a_block_cipher_works_with_a_mac_over_the_plain_text(lab, server, cipher):
    assert agreed(lab, server, "Ciphers", "-c", cipher, "-m", "hmac-sha2-512") == {cipher}


def test_aes_gcm_is_the_default(lab, server):
    assert agreed(lab, server, "Ciphers") == {"aes128-gcm@openssh.com"}


@pytest.mark.parametrize("keyword", SUPPORTED)
def test_legacy_algorithms_are_offered_only_on_request(lab, keyword):
    legacy = [name for name in SUPPORTED[keyword] if LEGACY.search(name)]
    old = versatile_host(lab, f"old-{keyword.lower()}", **{"Ciphers": "aes128-ctr", keyword: ",".join(legacy)})
    assert agreed(lab, old, keyword, f"-o{keyword}=+{legacy[0]}") == {legacy[0]}
    refused = lab.ssh(old.name, "true")
    assert refused.returncode == 255 and "Unable to negotiate" in refused.stderr


def test_the_type_of_host_key_that_is_known_is_asked_for_first(lab, server):
    only_rsa = lab.folder / "only_rsa"
    only_rsa.write_text(f"[{server.address}]:{server.port} {(lab.folder / 'rsa.pub').read_text()}")
    assert agreed(lab, server, "HostKeyAlgorithms", f"-oUserKnownHostsFile={only_rsa}") == {"rsa-sha2-512"}


def test_compression_needs_both_the_caller_and_the_settings(lab, server):
    squeezed = versatile_host(lab, "squeezed")
    assert agreed(lab, server, "Compression", "-C") == {"none"}
    assert agreed(lab, squeezed, "Compression") == {"none"}
    assert agreed(lab, squeezed, "Compression", "-C") == {"zlib@openssh.com"}
    exchange(lab, "-C", "squeezed", data=bytes(3_000_000))
    (held,) = [held for held in lab.status()["connections"] if held["port"] == squeezed.port]
    assert max(held["bytes_sent"], held["bytes_received"]) < 100_000


@pytest.mark.concurrent
@pytest.mark.parametrize(
    "name, options",
    [
        ("gcm", []),
        ("chacha", ["-c", "chacha20-poly1305@openssh.com"]),
        ("etm", ["-c", "aes256-ctr"]),
        ("squeezed-mac", ["-C", "-c", "aes128-ctr", "-m", "hmac-sha2-256"]),
    ],
)
def test_rekeys_under_concurrent_channels_lose_nothing(lab, name, options):
    server = lab.key_host(name, RekeyLimit="64K", LogLevel="DEBUG1")
    with ThreadPoolExecutor(6) as callers:
        list(
            callers.map(
                lambda seed: exchange(lab, *options, name, data=random.Random(seed).randbytes(600_000)), range(6)
            )
        )
    assert exchanges(server) > 10
    assert server.logins() == 1


def test_a_command_of_100_kb_arrives_whole(lab, server):
    word = DATA[:50_000].hex()
    result = lab.ssh("host", f"echo {word}")
    assert (result.returncode, result.stdout == word + "\n") == (0, True), result.stderr


def test_a_large_banner_arrives_whole(lab):
    banner = lab.folder / "banner"
    banner.write_text("".join(f"line {number} of the notice\n" for number in range(8000)))
    lab.key_host("talkative", Banner=banner)
    result = lab.ssh("talkative", "echo in")
    assert (result.stdout, result.stderr == banner.read_text()) == ("in\n", True), result.stderr[-300:]
