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

}  // namespace
}  // namespace trivet::test
