#include "broker/pool/fit.hpp"

#include "tests/unit/support.hpp"

using namespace broker;

namespace {

struct Sharing {
    [[nodiscard]] bool shares() const { return is_compatible(caller, opener, used, agreed); }

    const proto::Host opener{.identity = {{"/keys/one"}},
                             .authentication = {.methods = {"publickey"}, .key_algorithms = {"ed", "rsa"}},
                             .algorithms = {{"kex"}, {"ed"}, {"gcm", "ctr"}, {"mac"}}};
    const Negotiated agreed{.key_exchange = "kex", .host_key_algorithm = "ed", .ciphers = {"gcm", "gcm"}};
    proto::Host caller = opener;
    Credentials used{.used_key = true, .key_file = "/keys/one"};
};

} // namespace

TEST_CASE_FIXTURE(Sharing, "a login by key serves only the same identity, and one by password serves any") {
    CHECK(shares());
    SUBCASE("another key") {
        caller.identity.key_files = {"/keys/two"};
    }
    SUBCASE("another agent") {
        caller.identity.agent_socket = "/agent";
    }
    SUBCASE("keys turned off") {
        caller.authentication.methods = {"password"};
    }
    SUBCASE("fewer key algorithms") {
        caller.authentication.key_algorithms = {"ed"};
    }
    CHECK_FALSE(shares());
    used = {.used_secret = true};
    CHECK(shares());
}

TEST_CASE_FIXTURE(Sharing, "keys at temporary paths are known by their lasting name") {
    proto::Host earlier = opener;
    earlier.identity = {.key_files = {"/run-1/key"}, .agent_socket = "/run-1/agent", .lasting_name = "key"};
    caller.identity = {.key_files = {"/run-2/key"}, .agent_socket = "/run-2/agent", .lasting_name = "key"};
    CHECK(is_compatible(caller, earlier, used, agreed));
    caller.identity.lasting_name = "another";
    CHECK_FALSE(is_compatible(caller, earlier, used, agreed));
}

TEST_CASE_FIXTURE(Sharing, "IdentitiesOnly on the command line needs a login that its own key helped") {
    caller.authentication.own_key_only = true;
    caller.identity.key_files = {"/keys/two", "/keys/one"};
    CHECK_FALSE(shares());
    used.used_secret = true;
    CHECK(shares());
    used = {.used_secret = true};
    CHECK_FALSE(shares());
}

TEST_CASE_FIXTURE(Sharing, "what was negotiated must be on the caller's lists") {
    caller.algorithms.ciphers = {"gcm"};
    caller.algorithms.macs = {};
    CHECK(shares());
    caller.algorithms.key_exchanges = {"other"};
    CHECK_FALSE(shares());
}

TEST_CASE_FIXTURE(Sharing, "the forwarded agent must be the same, except for a jump") {
    caller.forwarded_agent = "/agent";
    CHECK_FALSE(shares());
    caller.is_jump = true;
    CHECK(shares());
}

TEST_CASE("only a trusted host key allows forwarding") {
    using enum HostKeyAction;
    for (const auto action :
         {accept, accept_and_record, accept_with_suspicion, ask, refuse, leave_to_openssh}) {
        const Fit fit = fit_by_trust({.action = action});
        CHECK(fit.may_forward == (action == accept || action == accept_and_record));
        CHECK(fit.may_use == (fit.may_forward || action == accept_with_suspicion));
    }
}
