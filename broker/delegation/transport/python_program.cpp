#include "broker/delegation/transport/python_program.hpp"

namespace broker {

using proto::cat;

std::string python_program(const std::vector<PythonModule>& modules, std::string_view arguments) {
    std::string source = "import sys\nfrom _frozen_importlib import ModuleSpec\nsources = {\n";
    for (const auto& [name, text] : modules) {
        source += cat('\'', name, "': r'''", text, "''',\n");
    }
    return cat(source, R"py(}
class Importer:
    find_spec = lambda self, name, *_: ModuleSpec(name, self) if name in sources else None
    create_module = lambda *_: None
    exec_module = lambda _, module: exec(compile(sources[module.__name__], '<ssh-broker>', 'exec'), vars(module))
sys.meta_path.insert(0, Importer())
)py",
               "__import__('", modules.back().name, "').run(", arguments, ")\n");
}

std::string python_loader(std::size_t size) {
    return cat("import os,sys;os.write(2,sys.argv[1][1:].encode());n=", size,
               ";b=bytearray();[b.extend(os.read(0,n-len(b))) for _ in range(n) if len(b)<n];exec(bytes(b))");
}

std::string first_python_command(const proto::Strings& candidates, std::size_t size) {
    // Without Apple's developer tools, a Mac's own python3 only offers to install them.
    return cat("exec sh -c 'for name in ", proto::join(candidates, " "),
               "; do python=`command -v $name` || continue; test \"$python\" = /usr/bin/python3 && "
               "test -x /usr/bin/xcode-select && { xcode-select -p >/dev/null 2>&1 || continue; }; "
               "exec \"$python\" -I -S -c \"$0\" _; done' '",
               python_loader(size), '\'');
}

std::string python_bytes(std::string_view text) {
    return cat("bytes.fromhex('", proto::hex(text), "')");
}

} // namespace broker
