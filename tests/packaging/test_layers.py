"""The shape that docs/development/architecture.md draws is the shape of the code."""
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = [path for tree in ("proto", "broker", "client") for path in (ROOT / tree).rglob("*.[ch]pp")]
LINUX_ONLY = re.compile(
    r"SOCK_CLOEXEC|SOCK_NONBLOCK|MSG_CMSG_CLOEXEC|SO_PEERCRED|POLLRDHUP|O_PATH|PIPE_SZ|CLOCK_BOOTTIME|MADV_DONTDUMP"
    r'|TIOCOUTQ|IUCLC|XCASE|OLCUC|"/proc/|_np\(|\bst_[acm]tim\b'
    r"|\b(accept4|pipe2|closefrom|signalfd|eventfd|epoll_\w+|prctl|syscall|explicit_bzero|gettid|mallopt|pidfd_open)\b"
)


def documented_folders():
    """In the order of the page's table, where each may use only those above it."""
    page = (ROOT / "docs/development/architecture.md").read_text()
    return re.findall(r"^\| `((?:proto|broker|client)/[\w/]*?)/?` \|", page, re.M)


def folder_of(name):
    return name.rpartition("/")[0] + ("/" if name.count("/") == 1 else "")


def test_no_include_points_up_the_layers():
    order = documented_folders()
    assert set(order) == {folder_of(str(path.relative_to(ROOT))) for path in SOURCES}
    wrong = []
    for path in SOURCES:
        name = str(path.relative_to(ROOT))
        for included in re.findall(r'#include "(\w+/[^"]+)"', path.read_text()):
            in_reach = included.split("/")[0] in ("proto", name.split("/")[0])
            if not in_reach or order.index(folder_of(included)) > order.index(folder_of(name)):
                wrong.append(f"{name} includes {included}")
    assert wrong == []


def files_with(pattern):
    return sorted(str(path.relative_to(ROOT)) for path in SOURCES if re.search(pattern, path.read_text()))


def test_only_the_system_layer_names_linux():
    assert files_with(LINUX_ONLY) == ["proto/base/os_io_linux.cpp", "proto/base/os_linux.cpp"]


def test_the_daemon_and_the_protocol_know_nothing_of_ansible():
    files = [path for tree in ("proto", "broker") for path in (ROOT / tree).rglob("*") if path.is_file()]
    words = re.compile(r"ansib|become-|become password|\bsynchronize\b|playbook", re.IGNORECASE)
    assert [path.name for path in files if words.search(path.read_text())] == []


def test_one_folder_of_the_client_knows_ansibles_habits():
    habits = r"ANSIBLE_|Ansiball|BECOME-|\bansible-(local|config|playbook)|--vault"
    assert {folder_of(name) for name in files_with(habits)} == {"client/ansible_support"}


def test_one_folder_sees_libssh2():
    assert {folder_of(name) for name in files_with(r"<libssh2|\blibssh2_\w+\(")} - {"broker/"} == {"broker/libssh2"}


def test_the_traces_name_functions_that_are_where_they_say():
    places = re.findall(r"`([\w:]+)` in `([\w/.]+)`", (ROOT / "docs/development/architecture.md").read_text())
    assert len(places) > 15
    assert [(name, path) for name, path in places if f" {name}(" not in (ROOT / path).read_text()] == []
