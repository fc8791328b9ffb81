#include "client/transfer/sftp_transfers.hpp"

#include "client/transfer/path.hpp"

namespace client::sftp {

using namespace transfer;

Transfers::Transfers(Engine& engine, const proto::Address& address, Console& console)
    : engine_(engine), console_(console), remote_(engine.connect(address)),
      asked_directory_(remote_.canonical(".")) {}

const std::string& Transfers::directory() {
    if (!directory_) {
        const Result<std::string> found = engine_.await(asked_directory_);
        if (!found) {
            proto::fail("cannot find the remote working directory: ", found.refusal.text);
        }
        directory_ = found.value;
    }
    return *directory_;
}

/// The first requests use the path as given, so that they need not wait for the working directory.
bool Transfers::get(const Command& command) {
    std::vector<std::pair<std::string, Refusal>> unlisted;
    const auto note = [&](const std::string& path, const Refusal& refusal) {
        unlisted.emplace_back(path, refusal);
    };
    const std::vector<Match> matches = engine_.await(glob(remote_, command.pattern, note));
    for (const auto& [path, refusal] : unlisted) {
        console_.complain("remote readdir(\"", absolute(path, directory()), "\"): ", refusal.text);
    }
    if (matches.empty()) {
        return console_.complain("File \"", absolute(command.pattern, directory()), "\" not found.");
    }
    const std::string target = command.target.value_or("");
    const Probe probe{target.empty() || is_local_directory(target)};
    if (matches.size() > 1 && !probe.is_directory) {
        return console_.complain("Multiple source paths, but destination \"", target,
                                 "\" is not a directory");
    }
    Copier copier(remote_, local_, download, command.options, console_);
    std::vector<CopyJob> jobs = copier.plan(matches, target, probe);
    for (CopyJob& job : jobs) {
        job.source = absolute(job.source, directory());
    }
    return engine_.await(copier.copy(std::move(jobs)));
}

bool Transfers::put(const Command& command) {
    std::vector<Match> matches = glob(local_, command.pattern).take();
    // As in a shell, a pattern that matches nothing stands for itself.
    if (matches.empty()) {
        matches = look_up(local_, command.pattern).take();
    }
    if (matches.empty()) {
        return console_.complain("stat ", command.pattern, ": ", proto::error_text(ENOENT));
    }
    Copier copier(local_, remote_, upload, command.options, console_);
    const Probe probe =
        command.target ? engine_.await(copier.probe(remote_, *command.target, matches)) : Probe{true};
    const std::string target = absolute(command.target.value_or(""), directory());
    if (matches.size() > 1 && !probe.is_directory) {
        return console_.complain("Multiple paths match, but destination \"", target, "\" is not a directory");
    }
    return engine_.await(copier.copy(copier.plan(matches, target, probe)));
}

} // namespace client::sftp
