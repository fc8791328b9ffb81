"""To pack a module, Ansible parses every file that it imports, and most are the same for each module. Its forks
cannot share what they found, so the hub keeps that for the run."""
import ast
import contextlib
import hashlib
import json
from types import SimpleNamespace
from typing import Any, Callable, Dict

from .link import HubLink, NoHub


class Unparsed(ast.Module):
    """Stands for the tree of a file whose imports are probably known."""

    digest: str
    parse: Callable[[], Any]


class Dependencies:
    def __init__(self, hub: HubLink) -> None:
        self.hub = hub
        self.known: Dict[str, str] = {}

    def exchange(self) -> None:
        with contextlib.suppress(NoHub):
            self.known = self.hub.ask({"verb": "learn", "host": "", "facts": self.known}).fields

    def pack(self, stock: Callable[..., Any], *words: Any, **named: Any) -> Any:
        self.exchange()
        result = stock(*words, **named)
        self.exchange()
        return result

    def parse(self, source: Any, *words: Any, **named: Any) -> Any:
        """In the place of `compile`."""
        digest = hashlib.sha256(source if isinstance(source, bytes) else repr(source).encode()).hexdigest()
        tree: Any = Unparsed([], []) if digest in self.known else compile(source, *words, **named)
        if isinstance(tree, ast.AST):
            vars(tree).update(digest=digest, parse=lambda: compile(source, *words, **named))
        return tree

    def find_imports(self, stock: Callable[..., Any], name: str, tree: Any, *words: Any, **named: Any) -> Any:
        """A relative import depends on the file's name too."""
        key = json.dumps([tree.digest, name, words, named])
        if key not in self.known:
            found = stock(name, tree.parse() if isinstance(tree, Unparsed) else tree, *words, **named)
            if ".module_utils" not in name:
                return found
            self.known[tree.digest] = ""
            self.known[key] = json.dumps([list(found.submodules), list(found.optional_imports)])
        needed, optional = ({tuple(parts) for parts in names} for names in json.loads(self.known[key]))
        return SimpleNamespace(submodules=needed, optional_imports=optional)
