"""Keys that an agent holds to some hosts, and AddKeysToAgent."""
import pytest
from helpers import assert_one_line, output, start_agent
from lab.sshd import make_key


def test_a_restricted_key_takes_its_own_path_and_no_other(lab):
    servers = {name: lab.key_host(name) for name in "abc"}
    with lab.known_hosts.open("a") as file:
        file.writelines(server.known_hosts_line(name) for name, server in servers.items())
    env = start_agent(lab)
    output(lab.run("ssh-add", "-H", lab.known_hosts, "-h", "a", "-h", "a>b", lab.key(), env=env))
    lab.key().unlink()
    inner = f"env BROKER_SOCKET={lab.socket} BROKER_FALLBACK=never {lab.bin}/broker-ssh -F {lab.config}"
    assert output(lab.ssh("-A", "a", f"{inner} b echo in", env=env)) == "in\n"
    assert_one_line(lab.ssh("-A", "a", f"{inner} c true", env=env), "Permission denied")
    assert_one_line(lab.ssh("b", "true", env=env), "Permission denied")
    unbound = f"BROKER_REUSE=no {inner} -oPubkeyAuthentication=unbound b true"
    assert_one_line(lab.ssh("-A", "a", unbound, env=env), "Permission denied")
    output(lab.ssh("-oPubkeyAuthentication=host-bound", "a", "true", env=env))


@pytest.mark.parametrize(
    "kind, form", [("ed25519", []), ("rsa", []), ("ecdsa", []), ("rsa", ["-mPEM"]), ("ecdsa", ["-mPKCS8"])]
)
def test_a_key_is_added_to_the_agent_once_it_has_been_unlocked(lab, kind, form):
    server = lab.key_host()
    key = make_key(lab.folder / "locked", kind, "pass phrase", *form)
    server.authorize(key)
    env = start_agent(lab)
    output(lab.ssh("-oAddKeysToAgent=yes", "-i", key, "host", "true", env={**env, **lab.askpass("pass phrase")}))
    assert len(lab.asked()) == 1 and str(key) in output(lab.run("ssh-add", "-l", env=env))
    key.unlink()
    lab.key().unlink()
    output(lab.stock_ssh("-oBatchMode=yes", "host", "true", env=env))


@pytest.mark.parametrize(
    "value, answer, added, usable",
    [("no", "", 0, 0), ("ask", "no", 0, 0), ("ask", "yes", 1, 1), ("1h", "", 1, 1), ("confirm 1h", "", 1, 0)],
)
def test_the_terms_on_which_it_is_added(lab, value, answer, added, usable):
    lab.key_host()
    env = start_agent(lab)
    output(lab.ssh(f"-oAddKeysToAgent={value}", "host", "true", env={**env, **lab.askpass(answer)}))
    assert (lab.run("ssh-add", "-l", env=env).returncode == 0) == added
    assert (lab.run("ssh-add", "-T", f"{lab.key()}.pub", env=env).returncode == 0) == usable
