#pragma once

#include "proto/base/text.hpp"

/// Each takes the arguments after its name and gives the exit status. main() reports what they throw.
namespace client {

int ssh_main(const proto::Strings& arguments);
int sftp_main(const proto::Strings& arguments);
int scp_main(const proto::Strings& arguments);
int rsync_main(const proto::Strings& arguments);

int status_main(const proto::Strings& arguments);
int login_main(const proto::Strings& arguments);
int logout_main(const proto::Strings& arguments);
int with_main(const proto::Strings& arguments);
int env_main(const proto::Strings& arguments);
int stop_main(const proto::Strings& arguments);
int restart_main(const proto::Strings& arguments);
int reload_main(const proto::Strings& arguments);
int logs_main(const proto::Strings& arguments);
int audit_main(const proto::Strings& arguments);
int run_main(const proto::Strings& arguments);
int doctor_main(const proto::Strings& arguments);

/// Not for people: a ProxyCommand's SSH_ASKPASS.
int askpass_main(const proto::Strings& arguments);

} // namespace client
