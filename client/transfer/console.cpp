#include "client/transfer/console.hpp"

#include "client/system/io.hpp"

namespace client::transfer {

void Console::say(std::string_view text) {
    meter_.clear();
    print(proto::printable(text, "\t"), '\n');
}

void Console::warn(std::string_view text) {
    meter_.clear();
    print_error(prefix_, proto::printable(text), "\r\n");
}

} // namespace client::transfer
