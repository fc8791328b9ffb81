#include "broker/ssh/rekey_policy.hpp"

#include "tests/unit/support.hpp"

using namespace broker;

TEST_CASE("keys last as long as RFC 4344 allows for the weaker cipher") {
    constexpr std::uint64_t gibibyte = 1 << 30;
    RekeyPolicy policy;
    policy.set_ciphers({"aes128-gcm@openssh.com", "aes256-ctr"});
    CHECK_FALSE(policy.is_due({.exchanges = 1, .bytes = 63 * gibibyte}, start + 1000h));
    CHECK(policy.is_due({.exchanges = 1, .bytes = 64 * gibibyte}, start));
    CHECK(policy.is_due({.exchanges = 1, .packets = 2 * gibibyte}, start));
    policy.set_ciphers({"aes128-ctr", "3des-cbc"});
    CHECK(policy.is_due({.exchanges = 1, .bytes = gibibyte}, start));
}

TEST_CASE("a caller can only shorten the life of keys, and each exchange renews it") {
    RekeyPolicy policy;
    policy.tighten({1000, 60s});
    policy.tighten({2000, 120s});
    policy.tighten({});
    CHECK_FALSE(policy.is_due({.exchanges = 1, .bytes = 999}, start));
    CHECK(policy.is_due({.exchanges = 1, .bytes = 1000}, start));
    CHECK(policy.is_due({.exchanges = 1}, start + 60s));
    CHECK_FALSE(policy.is_due({.exchanges = 2}, start + 61s));
    CHECK(policy.due_by() == start + 121s);
}
