"""Makes up ssh_config files and command lines from a seed."""
from pathlib import Path

from helpers import output

SSH = "ssh" if Path("/etc/services").exists() else "22"
FLAGS = """BatchMode CheckHostIP ClearAllForwardings EnableEscapeCommandline EnableSSHKeysign ExitOnForwardFailure
    ForwardX11 ForwardX11Trusted GatewayPorts GSSAPIAuthentication GSSAPIDelegateCredentials HashKnownHosts
    HostbasedAuthentication IdentitiesOnly KbdInteractiveAuthentication ChallengeResponseAuthentication KeepAlive
    NoHostAuthenticationForLocalhost PasswordAuthentication PermitLocalCommand ProxyUseFdpass StdinNull
    StreamLocalBindUnlink TCPKeepAlive VisualHostKey WarnWeakCrypto""".split()
VALUES = {
    **dict.fromkeys(FLAGS, ["yes", "No", "true", "false"]),
    "AddKeysToAgent": ["yes", "no", "ask", "confirm", "confirm 1h", "90"],
    "AddressFamily": ["inet", "inet6", "any"],
    "BindAddress": ["127.0.0.3"],
    "CanonicalDomains": ["Example.org example.net"],
    "CanonicalizeMaxDots": ["2"],
    "CASignatureAlgorithms": ["ssh-ed25519,rsa-sha2-512"],
    "CertificateFile": ["/c/1", "/c/2"],
    "ChannelTimeout": ["session=5m direct-tcpip=1h", "none"],
    "Ciphers": ["aes256-ctr,aes128-ctr", "3des-cbc"],
    "Compression": ["yes", "no"],
    "ConnectionAttempts": ["1", "4"],
    "ConnectTimeout": ["5", "1m30s", "none"],
    "ControlMaster": ["auto", "yes", "no", "autoask"],
    "ControlPath": ["/c/%C-%L-%l", "~/%r@%h:%p", "/c/%j/%k/${LAB_DIR}", "none"],
    "ControlPersist": ["10m", "yes", "no", "0"],
    "DynamicForward": ["1080", "localhost:1081"],
    "EscapeChar": ["none", "%", "^B"],
    "FingerprintHash": ["md5", "sha256"],
    "ForwardAgent": ["yes", "no", "/dev/null", "/dev/${LAB_NULL}"],
    "ForwardX11Timeout": ["10m"],
    "GlobalKnownHostsFile": ["/g/1 /g/2"],
    "HostKeyAlgorithms": ["ssh-ed25519,ssh-mldsa44-ed25519@openssh.com", "rsa-sha2-512,ssh-rsa"],
    "HostKeyAlias": ["Alias"],
    "HostName": ["%h.example.org", "db1.example.org", "WEB2", "192.0.2.7", "127.1", "2001:db8::0001"],
    "IdentityAgent": ["none", "/run/%i/%u", "$LAB_DIR", "SSH_AUTH_SOCK"],
    "IdentityFile": ["~/.ssh/a", '"/k/with space"', "/k/%h", "none"],
    "IPQoS": ["af21", "cs1 none"],
    "KexAlgorithms": ["mlkem768x25519-sha256,mlkem768nistp256-sha256,curve25519-sha256"],
    "KnownHostsCommand": ["/bin/list %H", "none"],
    "LocalCommand": ["echo %d", "none"],
    "LocalForward": ["8080 localhost:80", "[::1]:1 a:2", "/l/s [::1]:2", "2 ${LAB_DIR}:" + SSH, "/l/%h /r/%p"],
    "LogLevel": ["quiet", "ERROR", "Verbose", "info"],
    "MACs": ["hmac-sha2-512", "umac-128-etm@openssh.com,hmac-sha1"],
    "NumberOfPasswordPrompts": ["1"],
    "PermitRemoteOpen": ["any", "none", "a:1 [::1]:*"],
    "PKCS11Provider": ["none", "/lib/token.so"],
    "Port": ["22", "2222", "022", "telnet"],
    "PreferredAuthentications": ["password,publickey"],
    "Protocol": ["2"],
    "ProxyCommand": ["nc %h %p # kept", "none"],
    "ProxyJump": ["u@hop:2200", "one,two", "none", "one,ssh://u@192.0.2.1:7", "[2001:db8::2]:9"],
    "PubkeyAcceptedAlgorithms": ["ssh-ed25519,rsa-sha2-256"],
    "PubkeyAuthentication": ["no", "yes", "unbound", "host-bound"],
    "RekeyLimit": ["1G", "default 1h", "512M 30m", "2K none"],
    "RemoteCommand": ["echo %n %k %C %%", "none"],
    "RemoteForward": ["0 a:1", "*:9 /run/%h", "1080"],
    "RequestTTY": ["force", "no", "auto", "yes"],
    "RequiredRSASize": ["2048"],
    "RevokedHostKeys": ["/r/%h", "~/one /two", "none"],
    "SendEnv": ["LANG LC_*", "-LC_*", "X"],
    "ServerAliveCountMax": ["1", "9"],
    "ServerAliveInterval": ["0", "2m"],
    "SessionType": ["default", "none"],
    "SetEnv": ["A=1 B=2 A=3", '"C=x y"', "D=%h:${LAB_DIR}:%%"],
    "StrictHostKeyChecking": ["yes", "off", "accept-new", "ask"],
    "Tag": ["prod", "test"],
    "Tunnel": ["no", "yes", "ethernet"],
    "TunnelDevice": ["1", "any:2"],
    "UpdateHostKeys": ["yes", "no", "ask"],
    "UseKeychain": ["yes"],
    "User": ["alice", "bob", '"carol"', "%u-admin", "${LAB_DIR}"],
    "UserKnownHostsFile": ["/a/%h /b/%p", "~/%r/${LAB_DIR}", "none"],
    "VerifyHostKeyDNS": ["yes", "ask", "no"],
    "VersionAddendum": ["for %h # why", "none"],
}
VARIABLES = {"LAB_DIR": "dir", "LAB_NULL": "null"}
PATTERNS = ["*", "db*", "db1", "web?", "*.example.org", "!db1", "!*.org", "WEB2", "web2", "192.0.2.*"]
HOSTS = ["db1", "web2", "WEB2", "bob@db1.example.org", "ssh://carol@other:2200", "%u@db1"]
CRITERIA = [
    *("user alice,bob", "localuser *", 'exec "test %p = 22"', "exec false", 'exec "test %k = %h"', "final"),
    *("canonical", "tagged prod", 'tagged ""', "tagged *", 'command "up*"', 'command ""', "command=*"),
    *("sessiontype exec,none", "sessiontype shell", "sessiontype subsystem", "version OpenSSH_10.*"),
    *("version OpenSSH_9*", "localnetwork 127.0.0.0/8", "localnetwork 198.51.100.0/24,2001:db8::/32"),
]
OPTIONS = """-4 -6 -A -a -C -f -g -K -k -M -N -n -q -s -T -t -v -X -x -Y -lalice -p2222 -Pprod -Jhop -S/s/%h -Snone
    -Wa:1 -w1:2 -e% -b127.0.0.4 -caes128-ctr -mhmac-sha1 -i/dev/null -i/missing -L1:a:2 -R3 -D4""".split()


def block_header(pick):
    if pick.random() < 0.4:
        return "Host " + " ".join(pick.sample(PATTERNS, pick.randint(1, 3)))
    criteria = [f"host {','.join(pick.sample(PATTERNS, 2))}", f"originalhost {pick.choice(PATTERNS)}", *CRITERIA]
    chosen = [pick.choice(["", "", "!"]) + criterion for criterion in pick.sample(criteria, pick.randint(1, 2))]
    return "Match " + pick.choice([" ".join(chosen)] * 5 + ["all", "final all"])


def setting(pick):
    name = pick.choice([*VALUES, *["User", "HostName", "Port", "ProxyJump", "Tag", "ForwardAgent"] * 2])
    spelling = pick.choice([name, name.lower(), name.upper()])
    return spelling + pick.choice([" ", "=", " = ", "\t"]) + pick.choice(VALUES[name])


def include(pick, folder, depth):
    stem = folder / f"inc{pick.randrange(10 ** 9)}"
    for suffix in "db1", "22", "dir":
        Path(f"{stem}.{suffix}").write_text(config_file(pick, folder, depth + 1))
    return f"Include {stem}." + pick.choice(["*", "%h", "%n", "%p", "${LAB_DIR}", "${LAB_UNSET}"])


def config_file(pick, folder, depth=0):
    lines = []
    for _ in range(pick.randint(5, 30)):
        roll = pick.random()
        if roll < 0.2:
            lines.append(block_header(pick))
        elif roll < 0.25 and depth < 2:
            lines.append(include(pick, folder, depth))
        else:
            lines.append(pick.choice(["", "  ", "\t"]) + setting(pick))
    return "\n".join(lines) + "\n"


def command_line(pick):
    def options(most):
        return [pick.choice([*pick.sample(OPTIONS, 2), "-o" + setting(pick)]) for _ in range(pick.randint(0, most))]

    return [*options(4), pick.choice(HOSTS), *options(1), *pick.choice([[], ["uptime"], ["ls", "-l"]])]


def settings(result):
    """What `-G` printed: the values by keyword."""
    found = {}
    for line in output(result).splitlines():
        name, _, value = line.partition(" ")
        found.setdefault(name, []).append(value)
    return found
