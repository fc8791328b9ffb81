"""Only compat/ knows Ansible's private side."""
import ast
import re
from pathlib import Path

import pytest
from ssh_broker.compat import find_archive

PLUGIN = Path(__file__).resolve().parents[2] / "client/ansible"
ON_CONTROLLER = [path for path in PLUGIN.rglob("*.py") if "host" not in path.relative_to(PLUGIN).parts]


def private_names(path):
    used = {node.attr for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Attribute)}
    return {name for name in used if re.match("_[a-z]", name)} - {"_replace"}


def test_private_names_are_in_compat_and_in_its_table():
    assert {path.parent.name for path in ON_CONTROLLER if private_names(path)} == {"compat"}
    table = (PLUGIN / "ssh_broker/compat/__init__.py").read_text()
    assert [name for path in ON_CONTROLLER for name in private_names(path) if f"`{name}`" not in table] == []


def test_nothing_reads_ansibles_code_or_touches_its_executor():
    forbidden = re.compile(r"getsource|__code__|\.compile\s*=|task_executor|\._internal")
    assert [path.name for path in ON_CONTROLLER if forbidden.search(path.read_text())] == []


def test_the_file_that_ansible_loads_suits_an_old_python():
    """Ansible would skip it, and with it the guard on passwords."""
    tree = ast.parse((PLUGIN / "vars/ssh_broker.py").read_text(), feature_version=(3, 6))
    subscripted = {ast.unparse(node.value) for node in ast.walk(tree) if isinstance(node, ast.Subscript)}
    assert not subscripted & {"dict", "list", "set", "tuple", "type"}


@pytest.mark.parametrize("line", ['    ZIPDATA = """{}"""', "    ZIPDATA = '{}'", "zip_data='{}',", "renamed='{}',"])
def test_the_zip_file_is_found_in_each_form_of_wrapper_and_never_in_arguments(line):
    arguments = repr('{"content": "x\nZIPDATA = \'UEsDBwrong\'", "zip": "UEsDBwrong"}')
    payload = f"#!/usr/bin/python3\nparams={arguments},\n{line.format('UEsDBright+/=')}\n".encode()
    start, end = find_archive(payload)
    assert payload[start:end] == b"UEsDBright+/="
