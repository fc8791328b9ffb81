"""Which files an honest rsync server needs for one copy."""
import os
from typing import Iterator, List, Set, Tuple

# The options that name a path. The daemon writes each as `--name PATH` or `--name=PATH`.
READ_FROM_DESTINATION = "--compare-dest", "--copy-dest"
# The kernel allows a hard link only to a file that could be written.
WRITTEN_FROM_DESTINATION = "--backup-dir", "--link-dest", "--partial-dir", "--temp-dir"
WITH_PATH = (*READ_FROM_DESTINATION, *WRITTEN_FROM_DESTINATION, "--files-from", "--log-file", "--suffix")


class Reach:
    """Real paths. Those that are written need not exist yet."""

    def __init__(self) -> None:
        self.read: Set[str] = set()
        self.written: Set[str] = set()
        self.as_named: List[str] = []  # the same paths as rsync will follow them, through links and `..`


def is_inside(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder.rstrip("/") + "/")


def holder_of(path: str) -> str:
    """The folder that must be writable for this path to be: itself, or else the nearest one above it."""
    while not os.path.isdir(path) or os.path.islink(path):
        path = os.path.dirname(path)
    return path


def resolve(path: str) -> str:
    """As rsync follows it: through a last link to a folder, but not through one to a file."""
    if os.path.isdir(path):
        return os.path.realpath(path)
    folder, name = os.path.split(path.rstrip("/"))
    return os.path.normpath(os.path.join(os.path.realpath(folder), name))


def values_of(options: List[str], names: Tuple[str, ...]) -> Iterator[str]:
    for word, following in zip(options, options[1:] + [""]):
        name, equals, value = word.partition("=")
        if name in names:
            yield value if equals else following


def beside(destination: str, path: str) -> Iterator[str]:
    """Where an option's path may lead. A link within the destination could be the source's, and is not followed."""
    bases = [destination] if os.path.isdir(destination) else [destination, os.path.dirname(destination)]
    for base in bases:
        joined = os.path.normpath(os.path.join(base, path))
        if not passes_through(joined, destination):
            yield os.path.realpath(joined)


def passes_through(path: str, folder: str) -> bool:
    while path != "/" and not is_inside(resolve(path), folder):
        path = os.path.dirname(path)
    return is_inside(resolve(path), folder)


def filter_files_above(folder: str, names: List[str]) -> Iterator[str]:
    """rsync looks for a per-directory filter file in the folders above a copy too."""
    while folder != "/":
        folder = os.path.dirname(folder)
        for name in names:
            yield os.path.realpath(os.path.join(folder, os.path.basename(name)))


def reach_of(words: List[str], filter_files: List[str]) -> Reach:
    """`words` are rsync's command line, where a dot ends the options."""
    end = next(at for at, word in enumerate(words) if word == "." and words[at - 1] not in WITH_PATH)
    options, operands, reach = words[:end], words[end + 1:], Reach()
    reach.as_named = [*operands, *values_of(options, ("--files-from", "--log-file"))]
    if "--sender" in options:
        for operand in operands:
            names_link = os.path.islink(operand)  # with no slash at its end, so rsync sends the link itself
            reach.read.add(os.devnull if names_link else resolve(operand))
            if "--remove-source-files" in options or "--remove-sent-files" in options:
                reach.written.add(resolve(os.path.dirname(operand) or ".") if names_link else resolve(operand))
    else:
        destination = resolve(operands[0] if operands else ".")
        reach.written.add(destination)
        for names, paths in (READ_FROM_DESTINATION, reach.read), (WRITTEN_FROM_DESTINATION, reach.written):
            paths.update(path for value in values_of(options, names) for path in beside(destination, value))
            for value in values_of(options, names):
                reach.as_named += [os.path.join(destination, value), os.path.normpath(f"{destination}/{value}")]
    reach.read.update(map(os.path.realpath, values_of(options, ("--files-from",))))
    reach.written.update(map(os.path.realpath, values_of(options, ("--log-file",))))
    above = {path for operand in operands for path in filter_files_above(resolve(operand), filter_files)}
    above.update(os.path.realpath(name) for name in filter_files if os.path.isabs(name))
    reach.read.update(filter(os.path.isfile, above))
    return reach
