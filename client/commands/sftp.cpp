#include "client/ansible_support/calls.hpp"
#include "client/commands/entry_points.hpp"
#include "client/config/command_line.hpp"
#include "client/system/getopt.hpp"
#include "client/system/io.hpp"
#include "client/transfer/sftp_batch.hpp"
#include "client/transfer/sftp_transfers.hpp"

namespace client {
namespace {

using namespace sftp;

/// Any other flag is left to OpenSSH's sftp.
constexpr std::string_view sftp_flags = "46Cafpqrvb:c:i:o:F:J:P:";

/// A command line that runs a batch.
struct SftpCall {
    CommandLine ssh;
    transfer::CopyOptions options{.name_directories = true};
    proto::Address address;
    std::string batch_path;
    proto::Strings before_batch; ///< the arguments, split at `-b`, as ssh's first value for an option wins
    proto::Strings after_batch;

    void apply(const FlagReader::Flag& flag);
};

void SftpCall::apply(const FlagReader::Flag& flag) {
    if (flag.letter == 'b') {
        if (!std::exchange(batch_path, flag.value).empty()) {
            proto::fail("a second batch");
        }
        ssh.given.options.add("BatchMode", "yes");
        return;
    }
    proto::Strings& kept = batch_path.empty() ? before_batch : after_batch;
    kept.push_back(proto::cat('-', flag.letter));
    if (proto::contains(sftp_flags, proto::cat(flag.letter, ':'))) {
        kept.push_back(flag.value);
    }
    options.quiet |= flag.letter == 'q';
    if (flag.letter == 'P' || !apply_flag(flag.letter, options)) {
        ssh.apply(flag.letter == 'P' ? 'p' : flag.letter, flag.value);
    }
}

/// Fails unless it is a batch for a plain `[user@]host`.
SftpCall parse_sftp_call(const proto::Strings& arguments) {
    SftpCall call;
    FlagReader reader(arguments, sftp_flags);
    while (const auto flag = reader.next()) {
        call.apply(*flag);
    }
    const proto::Strings operands = reader.rest();
    if (call.batch_path.empty() || operands.size() != 1 ||
        (proto::has(operands[0], ':') && (!operands[0].ends_with(']') || proto::contains(operands[0], "]:") ||
                                          operands[0].find(':') < operands[0].find('[')))) {
        proto::fail("not a batch for one host");
    }
    call.address = parse_destination(operands[0]);
    call.after_batch.insert(call.after_batch.end(), {"--", operands[0]});
    return call;
}

/// The exit status, or nothing at the first line that is not ours.
std::optional<int> run_lines(Batch& batch, const SftpCall& call, Transfers& transfers,
                             transfer::Console& console) {
    for (; const auto line = batch.peek(); batch.advance()) {
        const auto command = Command::parse(*line, call.options);
        if (!command) {
            return std::nullopt;
        }
        if (command->echoed) {
            console.say("sftp> " + *line);
        }
        if (command->verb == Command::Verb::quit) {
            break;
        }
        const bool succeeded =
            command->verb == Command::Verb::nothing ||
            (command->verb == Command::Verb::get ? transfers.get(*command) : transfers.put(*command));
        if (!succeeded && !command->may_fail) {
            return 1;
        }
    }
    // An empty batch is a common test of whether the server works.
    transfers.directory();
    return 0;
}

std::optional<int> run(Batch& batch, const SftpCall& call) {
    if (const auto first = batch.peek(); first && !Command::parse(*first, call.options)) {
        return std::nullopt;
    }
    transfer::Console console("", transfer::Meter::Mode::hidden);
    CommandLine line = call.ssh;
    adapt_to_ansible(line);
    transfer::Engine engine(line.given, console);
    try {
        Transfers transfers(engine, call.address, console);
        return run_lines(batch, call, transfers, console);
    } catch (const proto::Failure& failure) {
        return engine.report(failure);
    }
}

} // namespace

int sftp_main(const proto::Strings& arguments) {
    if (arguments == proto::Strings{"--help"}) {
        print(
            "usage: broker-sftp [sftp options] [user@]host\n\n"
            "Stands in for sftp, over the connections that the broker holds. `man sftp` has the options.\n");
        return 0;
    }
    SftpCall call;
    std::optional<Batch> batch;
    try {
        call = parse_sftp_call(arguments);
        batch.emplace(call.batch_path);
    } catch (const proto::Failure&) {
        // It either can do this, or has the words for what is wrong with it.
        transfer::exec_stock("sftp", arguments);
    }
    if (const auto status = run(*batch, call)) {
        return *status;
    }
    proto::Strings rest = call.before_batch;
    rest.insert(rest.end(), {"-b", batch->pass_on()});
    rest.insert(rest.end(), call.after_batch.begin(), call.after_batch.end());
    transfer::exec_stock("sftp", rest);
}

} // namespace client
