#include "client/ansible_support/plugin_commands.hpp"
#include "client/system/io.hpp"
#include "proto/rsync_options.hpp"

#include <nlohmann/json.hpp>

namespace client {

int read_rsync_opts_main(const proto::Strings& /*arguments*/) {
    constexpr std::size_t max_input_bytes = 1 << 20;
    const proto::Strings words = nlohmann::json::parse(read_all(STDIN_FILENO, max_input_bytes, "rsync_opts"));
    auto options = nlohmann::json::array();
    for (const proto::RsyncOption& option : proto::RsyncArguments::parse(words).options) {
        options.push_back({{"name", option.name},
                           {"value", option.value ? nlohmann::json(*option.value) : nlohmann::json()},
                           {"names_path", option.names_path()},
                           {"value_is_own_word", option.value_is_own_word}});
    }
    print(options.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace), '\n');
    return 0;
}

} // namespace client
