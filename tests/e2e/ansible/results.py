"""What of a play's results and files must be the same in any two runs."""
import json
import re

# What differs between any two runs.
INCIDENTAL = """atime ctime mtime inode start stop end delta elapsed duration ansible_job_id results_file version
    _original_basename""".split()
RANDOM_NAMES = re.compile(r"ansible-(tmp|local|moduletmp)-[^/\"]+|/tmp\w{8}|/\.\w{8}|_payload_\w+|ansible\.\w{8}\b")


def results_in(output):
    """Of the ansible.posix.json callback: each task's name and results."""
    report = json.loads(output[output.index("{\n"):])
    return [(task["task"]["name"], task["hosts"]) for play in report["plays"] for task in play["tasks"]]


def comparable(value, left_out=()):
    if isinstance(value, dict):
        return {key: comparable(item, left_out) for key, item in value.items() if key not in [*INCIDENTAL, *left_out]}
    if isinstance(value, (list, tuple)):
        return [comparable(item, left_out) for item in value]
    return RANDOM_NAMES.sub("RANDOM", value) if isinstance(value, str) else value


def files_in(*folders):
    """Without the payload that a module leaves if it is killed, whose name is random."""
    return {
        str(path): (path.stat().st_mode, path.stat().st_uid, path.is_file() and path.read_bytes())
        for folder in folders
        for path in folder.rglob("*")
        if not re.search("__pycache__|/async/|(killed|command)_payload", str(path))
    }
