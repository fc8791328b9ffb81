"""The built programs have the compiler's defences."""
import platform
import re

import pytest


@pytest.mark.parametrize("name", ["broker", "brokerd"])
def test_a_program_is_hardened(lab, name):
    def read(*flags):
        result = lab.run("readelf", "--wide", *flags, lab.bin / name)
        assert result.returncode == 0, result.stderr
        return result.stdout

    compilations = re.findall(r"GNU C.*", read("--string-dump=.GCC.command.line"))
    control_flow = "-fcf-protection=full" if platform.machine() == "x86_64" else "-mbranch-protection=standard"
    flags = ["-fstack-protector-strong", "-fstack-clash-protection", "-ftrivial-auto-var-init=zero", control_flow]
    assert compilations and [line for line in compilations if not all(flag in line for flag in flags)] == []
    assert b"_FORTIFY_SOURCE=3\0" in (lab.bin / name).read_bytes() and "_chk@" in read("--dyn-syms")
    assert re.search(r"Flags:.* NOW.* PIE", read("--dynamic"))
    segments = read("--segments")
    assert "GNU_RELRO" in segments and re.search(r"GNU_STACK.* RW ", segments)
