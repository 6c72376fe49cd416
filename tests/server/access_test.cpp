#include "server/access.h"

#include <gtest/gtest.h>

namespace trivet::test {
namespace {

HttpRequest request_from(const std::string& peer, const std::string& key) {
  return {.headers = {{"authorization", "Bearer " + key}}, .peer = peer};
}

TEST(Access, WithoutKeysEachAddressIsAClient) {
  const AccessRules open;
  EXPECT_EQ(open.client_of(request_from("192.0.2.1", "a")), open.client_of(request_from("192.0.2.1", "a")));
  EXPECT_NE(open.client_of(request_from("192.0.2.1", "a")), open.client_of(request_from("192.0.2.2", "a")));
}

TEST(Access, WithKeysEachKeyIsAClient) {
  const AccessRules locked{.api_keys = {"a", "b"}};
  EXPECT_EQ(locked.client_of(request_from("192.0.2.1", "a")),
            locked.client_of(request_from("192.0.2.2", "a")));
  EXPECT_NE(locked.client_of(request_from("192.0.2.1", "a")),
            locked.client_of(request_from("192.0.2.1", "b")));
  EXPECT_FALSE(locked.check_key(request_from("192.0.2.1", "b")));
  EXPECT_TRUE(locked.check_key(request_from("192.0.2.1", "c")));
}

TEST(Access, EitherHeaderMayHoldTheKeyAndOnlyThatKeyNamesTheClient) {
  const AccessRules locked{.api_keys = {"a", "b"}};
  HttpRequest both = request_from("192.0.2.1", "a placeholder");
  both.headers["x-api-key"] = "b";
  EXPECT_FALSE(locked.check_key(both));
  EXPECT_EQ(locked.client_of(both), locked.client_of(request_from("192.0.2.1", " b")));
}

TEST(Access, DownloadsNeedLoopbackOrAKeyAndNoWebPage) {
  const HttpRequest program = request_from("192.0.2.1", "a");
  EXPECT_FALSE(AccessRules{}.check_download(program));
  EXPECT_TRUE(AccessRules{.is_beyond_loopback = true}.check_download(program));
  EXPECT_FALSE((AccessRules{.api_keys = {"a"}, .is_beyond_loopback = true}.check_download(program)));
  EXPECT_TRUE(AccessRules{.origins = {"*"}}.check_download({.headers = {{"origin", "https://app.example"}}}));
}

}  // namespace
}  // namespace trivet::test
