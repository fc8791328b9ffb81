"""The zip files inside Ansible's wrappers, compiled once, and an import hook that serves them from memory."""
import _imp
import base64
import contextlib
import hashlib
import importlib
import importlib.util
import io
import pathlib
import sys
import warnings
import zipfile
import zipimport
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType
from typing import Any, Dict, List, NamedTuple, Optional, Sequence

# Where a module that is imported ahead believes itself to be, until a task gives it a real zip file.
NOWHERE = "/nonexistent/ansible_payload.zip"
COMMON_MODULE = "ansible.module_utils.basic"


class Member(NamedTuple):
    source: bytes
    code: CodeType


compiled: Dict[bytes, Member] = {}  # by the digest of name and content


def compile_member(name: str, source: bytes) -> Member:
    digest = hashlib.sha256(name.encode() + b"\0" + source).digest()
    if digest not in compiled:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compiled[digest] = Member(source, compile(source, f"{NOWHERE}/{name}", "exec", dont_inherit=True))
    return compiled[digest]


class Archive:
    def __init__(self, text: bytes) -> None:
        self.text = text.decode()
        self.members: Dict[str, Member] = {}
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(text))) as archive:
            for name in archive.namelist():
                # zipimport gets to report what is wrong with a file, if it is ever imported.
                with contextlib.suppress(SyntaxError, ValueError):
                    if name.endswith(".py"):
                        self.members[name] = compile_member(name, archive.read(name))


class Ahead(NamedTuple):
    """A module that was imported ahead."""

    module: ModuleType
    member_name: Optional[str]  # none if it is another module under a further name, as with `six.moves`
    places: List[str]  # its globals that hold a path in the zip file


class Importer:
    """Finds and loads what zipimport would, from the zip file that a wrapper has put first on sys.path."""

    def __init__(self, archive: Archive, imported_ahead: Dict[str, Ahead]) -> None:
        self.members, self.imported_ahead = archive.members, imported_ahead
        self.root = ""

    def member_name(self, module: str) -> Optional[str]:
        stem = module.replace(".", "/")
        return next((name for name in (f"{stem}/__init__.py", f"{stem}.py") if name in self.members), None)

    def find_spec(self, name: str, path: Optional[Sequence[str]] = None, target: Any = None) -> Optional[ModuleSpec]:
        if not self.root and sys.path and sys.path[0].endswith("_payload.zip"):
            self.root = sys.path[0]
        first_place = next(iter(sys.path if path is None else path), "")
        if not self.root or not first_place.startswith(self.root) or not self.member_name(name):
            return None
        loader: Any = self
        return importlib.util.spec_from_file_location(name, loader=loader)

    def create_module(self, spec: ModuleSpec) -> Optional[ModuleType]:
        return self.imported_ahead[spec.name].module if spec.name in self.imported_ahead else None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in self.imported_ahead:
            self.move_in()
        else:
            exec(self.get_code(module.__name__), vars(module))

    def move_in(self) -> None:
        """Makes the modules that were imported ahead look as if they came from this task's zip file."""
        self.relocate(self.root)
        sys.modules.update({name: ahead.module for name, ahead in self.imported_ahead.items()})
        self.imported_ahead = {}

    def relocate(self, root: str) -> None:
        def moved(place: Any) -> Any:
            return type(place)(root + str(place)[len(NOWHERE):]) if str(place).startswith(NOWHERE) else place

        for module, member_name, places in self.imported_ahead.values():
            if member_name:
                attributes, file = vars(module), f"{root}/{member_name}"
                getattr(_imp, "_fix_co_filename")(self.members[member_name].code, file)
                attributes["__loader__"] = attributes["__spec__"].loader = self
                attributes["__spec__"].origin = file
                if "__path__" in attributes:
                    attributes["__path__"][:] = map(moved, attributes["__path__"])
                attributes.update({key: moved(attributes[key]) for key in places})

    def existing_name(self, module: str) -> str:
        name = self.member_name(module)
        if not name:
            raise ImportError(f"can't find module {module!r}")
        return name

    def get_filename(self, name: str) -> str:
        return f"{self.root}/{self.existing_name(name)}"

    def is_package(self, name: str) -> bool:
        return self.get_filename(name).endswith("/__init__.py")

    def get_code(self, name: str) -> CodeType:
        code = self.members[self.existing_name(name)].code
        getattr(_imp, "_fix_co_filename")(code, self.get_filename(name))
        return code

    def get_source(self, name: str) -> str:
        return importlib.util.decode_source(self.members[self.existing_name(name)].source)

    def get_resource_reader(self, name: str) -> Any:
        place = "/".join([self.root, *name.split(".")[:-1]])
        return getattr(zipimport.zipimporter(place), "get_resource_reader", lambda _: None)(name)

    def get_data(self, path: str) -> bytes:
        with zipfile.ZipFile(self.root) as archive:
            try:
                return archive.read(path[len(self.root) + 1:])
            except KeyError:
                raise FileNotFoundError(path) from None


def is_ansibles(name: str) -> bool:
    return name.partition(".")[0] in ("ansible", "ansible_collections")


def note_places(name: str, module: ModuleType, importer: Importer) -> Ahead:
    attributes = vars(module)
    is_own = attributes.get("__spec__") and attributes["__spec__"].name == name
    texts = {key: str(value) for key, value in attributes.items() if type(value) in (str, pathlib.PosixPath)}
    places = [key for key, text in texts.items() if text.startswith(NOWHERE)]
    return Ahead(module, importer.member_name(name) if is_own else None, places)


class CommonCode:
    """What every module begins by importing. The worker does it once, and keeps the result out of sys.modules."""

    def __init__(self, archive: Archive) -> None:
        importer: Any = Importer(archive, {})
        sys.meta_path.insert(0, importer)
        sys.path.insert(0, NOWHERE)
        try:
            importlib.import_module(COMMON_MODULE)
            succeeded = True
        except (Exception, SystemExit):
            succeeded = False  # each task then does it, and reports why not
        sys.meta_path.remove(importer)
        sys.path.remove(NOWHERE)
        modules = {name: sys.modules.pop(name) for name in list(sys.modules) if is_ansibles(name)}
        self.modules = {name: note_places(name, module, importer) for name, module in modules.items() if succeeded}
        names = {importer.member_name(module) for module in self.modules}
        self.members = {name: member for name, member in archive.members.items() if name in names}

    def modules_for(self, archive: Archive) -> Dict[str, Ahead]:
        """None if the archive has other code under one of those names, as a role's module_utils can cause."""
        is_same = all(archive.members.get(name) is member for name, member in self.members.items())
        return self.modules if is_same else {}
