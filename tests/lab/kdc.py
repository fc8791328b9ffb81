"""A throw-away Kerberos realm on loopback."""
import socket
import subprocess
from typing import Any

from .lab import Lab, Word
from .processes import free_port, wait_until
from .sshd import USER, Sshd

REALM = "LAB.TEST"


class Kdc:
    def __init__(self, lab: Lab) -> None:
        self.lab, self.folder, self.port = lab, lab.folder / "kdc", free_port()
        (self.folder / "k5login").mkdir(parents=True)
        config = self.folder / "krb5.conf"
        config.write_text(
            f"""
            [libdefaults]
            default_realm = {REALM}
            dns_lookup_kdc = false
            dns_canonicalize_hostname = false
            rdns = false
            qualify_shortname = ""
            udp_preference_limit = 1
            k5login_directory = {self.folder}/k5login
            [kdcdefaults]
            kdc_listen = ""
            kdc_tcp_listen = 127.0.0.1:{self.port}
            [realms]
            {REALM} = {{
                kdc = 127.0.0.1:{self.port}
                database_name = {self.folder}/principals
                key_stash_file = {self.folder}/stash
            }}
            """.replace("\n            ", "\n")
        )
        self.variables = {
            "KRB5_CONFIG": str(config),
            "KRB5_KDC_PROFILE": str(config),
            "KRB5RCACHEDIR": str(self.folder),
        }
        self.run("/usr/sbin/kdb5_util", "create", "-s", "-P", "master")
        lab.start("/usr/sbin/krb5kdc", "-n", env=self.variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_until(self.listens, "the KDC")

    def run(self, *words: Word, **variables: str) -> None:
        result = self.lab.run(*words, env={**self.variables, **variables})
        assert result.returncode == 0, result.stderr

    def listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def keytab_for(self, principal: str) -> str:
        keytab = f"{self.folder}/{principal.replace('/', '-')}.keytab"
        for query in f"addprinc -randkey {principal}", f"ktadd -k {keytab} {principal}":
            self.run("/usr/sbin/kadmin.local", "-q", query)
        return keytab

    def ticket(self, name: str, allowed: bool = True) -> dict[str, str]:
        """The variables of a caller who is that principal."""
        cache = f"FILE:{self.folder}/{name}.cache"
        self.run("kinit", "-f", "-k", "-t", self.keytab_for(name), name, KRB5CCNAME=cache)
        with (self.folder / "k5login" / USER).open("a") as file:
            file.write(f"{name}@{REALM}\n" if allowed else "")
        return {**self.variables, "KRB5CCNAME": cache}

    def host(self, name: str = "host", **settings: Any) -> Sshd:
        """An sshd that takes only Kerberos, unless `settings` say otherwise."""
        address = self.lab.next_address()
        own = {**self.variables, "KRB5_KTNAME": self.keytab_for(f"host/{address}")}
        defaults = {"GSSAPIAuthentication": "yes", "GSSAPIStrictAcceptorCheck": "no", "PasswordAuthentication": "no"}
        self.lab.configure(f"Host {name}\n  GSSAPIAuthentication yes")
        settings = {**defaults, **settings}
        return self.lab.host(name, True, address, own_variables=own, variables=self.variables, **settings)
