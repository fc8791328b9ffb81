#include "broker/auth/secret_store.hpp"
#include "broker/auth/rejections.hpp"

#include "tests/unit/support.hpp"

using namespace broker;

TEST_CASE("a password goes back only to its own host key and prompt") {
    SecretStore secrets;
    secrets.remember({"key", "Password: "}, Secret("secret"));
    CHECK(secrets.password({"key", "Password: "}).value().view() == "secret");
    CHECK_FALSE(secrets.password({"other key", "Password: "}));
    CHECK_FALSE(secrets.password({"key", ""}));
    CHECK(secrets.has_prompts_for("key"));
    CHECK_FALSE(secrets.has_prompts_for("another key"));
    secrets.forget({"key", "Password: "});
    CHECK(secrets.empty());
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
