"""Generated configurations and command lines, beside `ssh -G` of conda-forge's OpenSSH."""
import os
import random
import re
from pathlib import Path

import pytest
from configurations import VARIABLES, command_line, config_file, settings
from lab.sshd import NEW_SSHD

pytestmark = pytest.mark.variations

# Where nothing sets these, each side prints its own. docs/differences.md lists them.
OWN_DEFAULTS = """casignaturealgorithms ciphers globalknownhostsfile hostbasedacceptedalgorithms hostkeyalgorithms macs
    obscurekeystroketiming pubkeyacceptedalgorithms serveraliveinterval xauthlocation
    gssapikeyexchange gssapirenewalforcesrekey gssapitrustdns""".split()
SEEDS = int(os.environ.get("BROKER_CONFIG_SEEDS", 4))


def without_misprints(result):
    """OpenSSH 10.5 prints `-C` as UNKNOWN, an empty addendum, and a forward to a socket as a dynamic one too."""
    text = result.stdout.replace("compression UNKNOWN", "compression yes")
    result.stdout = re.sub(r"(?m)^(versionaddendum |dynamicforward /.*)\n", "", text)
    return result


@pytest.mark.parametrize("seed", range(SEEDS))
def test_generated_calls_resolve_as_in_openssh_10(lab, seed):
    assert NEW_SSHD, "set BROKER_NEW_SSHD to the sshd of OpenSSH 10"

    def both(*words):
        programs = "broker-ssh", Path(NEW_SSHD).with_name("ssh")
        return [lab.run(program, "-G", "-oIgnoreUnknown=Use*chain", *words, env=VARIABLES) for program in programs]

    defaults = [settings(result) for result in both("-Fnone", "x")]
    pick, compared = random.Random(seed), 0
    for _ in range(60):
        lab.config.write_text(config_file(pick, lab.folder))
        words = command_line(pick)
        results = both("-F", lab.config, *words)
        case = f"{words}\n{results[0].stderr}{results[1].stderr[-300:]}\n{lab.config.read_text()}"
        assert results[0].returncode == results[1].returncode, case
        if results[0].returncode == 0:
            ours, theirs = settings(results[0]), settings(without_misprints(results[1]))
            pairs = {name: [ours.get(name), theirs.get(name)] for name in {*ours, *theirs}}
            unset = [name for name in OWN_DEFAULTS if pairs[name] == [side.get(name) for side in defaults]]
            assert not {name: pair for name, pair in pairs.items() if pair[0] != pair[1] and name not in unset}, case
            compared += 1
    assert compared > 30 and lab.status()["pid"] is None
