"""Fetching libssh2's source where apt knows no Debian mirror, from stand-ins on loopback."""
import functools
import hashlib
import http.server
import shutil
import threading
from pathlib import Path

import pytest
from lab import Lab

PACKAGING = Path(__file__).resolve().parents[2] / "packaging"
PATCH = "--- a/code\n+++ b/code\n@@ -1 +1 @@\n-upstream\n+patched\n"
ARCHIVES = {
    "libssh2_1.orig.tar.gz": {"libssh2-1/code": "upstream\n"},
    "libssh2_1-1.debian.tar.xz": {"debian/patches/series": "# fixes\nfix\n", "debian/patches/fix": PATCH},
    "openssh_1.orig.tar.gz": {
        f"openssh-1/{name}": "" for name in ("libcrux_mlkem768_sha3.h", "sntrup761.c", "crypto_api.h")
    },
}


class Site:
    """A mirror and a snapshot archive that both have every file, and a copy of the script that pins those."""

    def __init__(self, lab):
        self.lab, self.files, pinned = lab, lab.folder / "served", []
        for folder in "mirror/pool", "snapshot/file":
            (self.files / folder).mkdir(parents=True)
        for name, members in ARCHIVES.items():
            for member, text in members.items():
                (lab.folder / member).parent.mkdir(parents=True, exist_ok=True)
                (lab.folder / member).write_text(text)
            lab.run("tar", "-caf", self.files / "mirror/pool" / name, *members).check_returncode()
            content = (self.files / "mirror/pool" / name).read_bytes()
            (self.files / "snapshot/file" / hashlib.sha1(content).hexdigest()).write_bytes(content)
            pinned.append(f"{hashlib.sha256(content).hexdigest()} {hashlib.sha1(content).hexdigest()} pool/{name}\n")
        shutil.copytree(PACKAGING, lab.folder / "packaging")
        (lab.folder / "packaging/libssh2/pinned.txt").write_text("# a comment\n" + "".join(pinned))
        lab.script("stubs/apt-get", '[ "$1" = indextargets ]')
        handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=self.files)
        self.server = http.server.HTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=self.server.serve_forever, daemon=True).start()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()

    def fetch(self, has_mirror):
        url = f"http://127.0.0.1:{self.server.server_port}"
        env = {"PATH": f"{self.lab.folder}/stubs:/usr/bin:/bin", "BROKER_DEBIAN_SNAPSHOT": f"{url}/snapshot"}
        env["BROKER_DEBIAN_MIRROR"] = f"{url}/mirror/" if has_mirror else ""
        return self.lab.run("sh", "packaging/libssh2/fetch.sh", self.lab.folder / "fetched", env=env)


@pytest.fixture
def site():
    with Lab() as lab:
        lab.parts.append(Site(lab))
        yield lab.parts[0]


@pytest.mark.parametrize("has_mirror, gone", [(False, "mirror/pool/*"), (True, "mirror/pool/*.xz"), (True, "*/file/*")])
def test_each_file_comes_from_whichever_has_it(site, has_mirror, gone):
    for path in site.files.glob(gone):
        path.unlink()
    result = site.fetch(has_mirror)
    assert result.returncode == 0, result.stderr
    assert (site.lab.folder / "fetched/code").read_text() == "patched\n"
    assert (site.lab.folder / "fetched/openssh/sntrup761.c").exists()


@pytest.mark.parametrize("spoil, words", [(Path.unlink, "not to be had"), (lambda one: one.write_text(""), "checksum")])
def test_a_missing_or_altered_file_stops_the_build(site, spoil, words):
    spoil(next(site.files.glob("snapshot/file/*")))
    result = site.fetch(has_mirror=False)
    assert result.returncode == 1 and words in result.stderr and not (site.lab.folder / "fetched").exists()
