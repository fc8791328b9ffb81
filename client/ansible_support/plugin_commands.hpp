#pragma once

#include "proto/base/text.hpp"

/// The commands that our Ansible plugin runs, which are not for people. Each speaks JSON on stdin and stdout.
namespace client {

/// `broker grant`, for each carried synchronize. It reads a line, answers with one, and holds the grant until
/// its stdin ends. With `asks_for_rule`, it only says whether a rule covers the two hosts.
int grant_main(const proto::Strings& arguments);

/// `broker record-handover HOST ACCOUNT SOURCE`, for the audit log, before a `direct` copy. It reads nothing.
int record_handover_main(const proto::Strings& arguments);

/// `broker read-rsync-opts` turns a list of words into a list of options, so that the plugin needs no parser.
int read_rsync_opts_main(const proto::Strings& arguments);

} // namespace client
