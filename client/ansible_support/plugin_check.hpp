#pragma once

#include "proto/base/text.hpp"

namespace client {

/// What the plugin can do with the Ansible on PATH.
struct PluginCheck {
    struct Feature {
        std::string name;
        std::string obstacle; ///< empty if it works
    };

    std::string release; ///< "ansible-core 2.19.3"
    std::vector<Feature> features;
};

/// Has the plugin rehearse each feature, with no host. Fails if Ansible or the plugin does not start.
PluginCheck try_plugin();

} // namespace client
