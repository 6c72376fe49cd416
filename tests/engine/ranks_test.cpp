#include "engine/ranks/protocol.h"
#include "fixtures/evaluation.h"
#include "fixtures/tiny_model.h"

namespace trivet::test {
namespace {

TEST(Ranks, AFingerprintCoversSettingsOfEveryType) {
  const auto with = [](const std::string& key, const Metadata::Value& value) {
    ModelFile file = tiny_model({.architecture = "gpt-oss"});
    file.metadata.set(key, value);
    return fingerprint(Model(file));
  };
  using List = std::vector<int64_t>;
  EXPECT_NE(with("gpt-oss.rope.scaling.type", std::string("yarn")),
            with("gpt-oss.rope.scaling.type", std::string("none")));
  EXPECT_NE(with("gpt-oss.rope.scaling.yarn_truncate", true),
            with("gpt-oss.rope.scaling.yarn_truncate", false));
  EXPECT_NE(with("gpt-oss.rope.freq_base", 1e4), with("gpt-oss.rope.freq_base", 1e5));
  EXPECT_NE(with("gpt-oss.attention.sliding_window_pattern", List{1, 0, 1}),
            with("gpt-oss.attention.sliding_window_pattern", List{0, 1, 1}));
  EXPECT_EQ(with("general.name", std::string("a")), with("general.name", std::string("b")));
}

}  // namespace
}  // namespace trivet::test
