"""Reading and rewriting what the synchronize module reports."""
import pytest
from ssh_broker.synchronize.own_ssh import MARK, never_logged_in, without_mark
from ssh_broker.synchronize.results import with_broker_as_shell, without_sshpass

MARKED = f"sh: 1: {MARK}: not found\n"


@pytest.mark.parametrize(
    "result, expected",
    [
        ({"cmd": "", "rc": 255, "msg": "me@web: Permission denied (publickey)."}, True),
        ({"cmd": "", "rc": 12, "msg": "in another language"}, True),
        ({"msg": "Failed to find required executable ssh"}, True),
        ({"cmd": "", "rc": 23, "msg": "open failed: Permission denied (13)"}, False),
        ({"cmd": "", "rc": 255, "msg": MARKED + "Connection reset by peer"}, False),
        ({"cmd": "", "rc": 12, "msg": MARKED + "rsync: not found (0 bytes received so far)"}, False),
        ({"cmd": "", "rc": 255, "msg": "WARNING: REMOTE HOST IDENTIFICATION HAS CHANGED!"}, False),
        ({"rc": 1, "msg": "MODULE FAILURE", "module_stderr": ""}, False),
        ({"failed": False, "cmd": "", "rc": 0, "msg": ""}, False),
    ],
)
def test_whether_a_copy_may_go_another_way(result, expected):
    assert never_logged_in({"failed": True, **result}) is expected


def test_the_mark_is_left_out_of_an_error():
    assert without_mark({"failed": True, "msg": f"before\n{MARKED}after\n"})["msg"] == "before\nafter\n"


@pytest.mark.parametrize(
    "shell",
    [
        "--rsh='/usr/bin/ssh -i '\"'\"'my key'\"'\"' -o StrictHostKeyChecking=no'",
        '--rsh "ssh -o StrictHostKeyChecking=no"',
        "-e 'ssh -o StrictHostKeyChecking=no'",
        "-essh",
    ],
)
def test_a_failed_carried_copy_names_no_program_that_it_did_not_run(shell):
    rest = "--exclude '-e x' --exclude=a 'a --rsh=b' web:c"
    result = with_broker_as_shell(without_sshpass({"cmd": f"sshpass -d12 /usr/bin/rsync {shell} {rest}"}))
    assert result["cmd"] == f"/usr/bin/rsync --rsh=ssh-broker {rest}"
