#include "broker/login/vault.hpp"

#include "tests/unit/support.hpp"

using namespace broker;

TEST_CASE("a password goes back only to its own host key and prompt") {
    Vault vault;
    vault.remember({"key", "Password: "}, Secret("secret"));
    CHECK(vault.password({"key", "Password: "}).value().view() == "secret");
    CHECK_FALSE(vault.password({"other key", "Password: "}));
    CHECK_FALSE(vault.password({"key", ""}));
    CHECK(vault.has_prompts_for("key"));
    CHECK_FALSE(vault.has_prompts_for("another key"));
    vault.forget({"key", "Password: "});
    CHECK(vault.empty());
}

TEST_CASE("a rejected password is held back for a minute, from that user only") {
    Rejections rejections;
    rejections.add("me", Secret("wrong"), start);
    rejections.add("me", Secret("worse"), start + 30s);
    CHECK(rejections.holds("me", Secret("wrong"), start + 59s));
    CHECK_FALSE(rejections.holds("me", Secret("wrong"), start + 60s));
    CHECK_FALSE(rejections.holds("me", Secret("right"), start));
    CHECK_FALSE(rejections.holds("you", Secret("wrong"), start));
    CHECK(rejections.last_expiry() == start + 90s);
}
