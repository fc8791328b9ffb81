"""-C compresses where that gains."""
import os
import random

import pytest
from helpers import exchanges, output
from lab.site import Site

pytestmark = pytest.mark.root

SIZE = 12_000_000


def text():
    words = [os.urandom(5).hex() for _ in range(50)]
    return " ".join(random.Random(1).choices(words, k=SIZE // 11)).encode()


def send(lab, site, content, direction, *flags):
    """Gives the bytes on the wire, as a share of the content's."""
    (lab.folder / "sent").write_bytes(content)
    before = site.controllers_bytes()
    if direction == "up":
        output(lab.ssh(*flags, "host", f"cmp - {lab.folder}/sent", input=content.decode("latin-1"), encoding="latin-1"))
    else:
        assert lab.ssh(*flags, "host", f"cat {lab.folder}/sent", input=b"").stdout == content
    return (site.controllers_bytes() - before) / len(content)


def site_with(lab, **settings):
    site = Site(lab, "40mbit")
    server = site.host("host", LogLevel="DEBUG1", **settings)
    lab.login("host")
    return site, server


@pytest.mark.parametrize("direction", ["up", "down"])
def test_text_on_a_thin_link_is_compressed_also_after_data_that_does_not_shrink(lab, direction):
    site, server = site_with(lab)
    mixed = os.urandom(4_000_000).replace(b"\r", b" ") + text()
    assert send(lab, site, mixed, direction, "-C") < 0.5 and exchanges(server) == 2


@pytest.mark.parametrize(
    "flags, settings, own", [([], {}, ""), (["-C"], {"Compression": "no"}, ""), (["-C"], {}, "compression = false")]
)
def test_it_takes_the_caller_the_server_and_the_settings(lab, flags, settings, own):
    lab.settings.write_text(f'[[host]]\nmatch = "*"\n{own}')
    site, server = site_with(lab, **settings)
    assert send(lab, site, text()[:4_000_000], "down", *flags) > 1 and exchanges(server) <= 2
