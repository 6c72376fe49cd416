// Splits over links that damage what they carry.
#include <algorithm>
#include <tuple>

#include "fixtures/test_cards.h"
#include "fixtures/tiny_model.h"
#include "support/compare.h"

namespace trivet::test {
namespace {

using Damage = LinkFault::Kind;

int occurrences(const std::string& text, const std::string& part) {
  int count = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) ++count;
  return count;
}

class LinkFaults : public testing::TestWithParam<std::tuple<SplitMode, Damage>> {
 protected:
  struct Outcome {
    std::vector<Token> text;
    std::vector<float> last_logits;
    std::string warnings;
  };

  static Damage damage() { return std::get<Damage>(GetParam()); }
  static EngineOptions options() {
    return {.context = 1280, .micro_batch = 8, .threads = 1, .split = std::get<SplitMode>(GetParam())};
  }

  /// The logits at the end depend on every key and value, so damage that was let into the cache shows there.
  Outcome generate(TestCards& cards, const EngineOptions& chosen = options()) const {
    Outcome outcome;
    testing::internal::CaptureStderr();
    Engine engine(model_, cards.hardware(), chosen);
    Sequence sequence = engine.start_sequence();
    std::vector<Token> next = random_tokens(40);
    // A row split crosses each link seven times for a token.
    for (int i = 0; i < (chosen.split == SplitMode::Row ? 160 : 1100); ++i) {
      engine.evaluate({&sequence, next}, kAllLogits, [&](const Prediction& prediction) {
        outcome.last_logits.assign(prediction.logits.begin(), prediction.logits.end());
      });
      next = {
          static_cast<Token>(std::ranges::max_element(outcome.last_logits) - outcome.last_logits.begin())};
      outcome.text.push_back(next[0]);
    }
    outcome.warnings = testing::internal::GetCapturedStderr();
    return outcome;
  }

  void expect_mended(TestCards& cards, const std::string& link) const {
    TestCards sound(3);
    const Outcome clean = generate(sound);
    EXPECT_EQ(clean.warnings, "");
    const Outcome outcome = generate(cards);
    EXPECT_EQ(outcome.text, clean.text);
    EXPECT_TRUE(same_bits(outcome.last_logits, clean.last_logits));
    EXPECT_EQ(occurrences(outcome.warnings, link), 1) << outcome.warnings;
  }

  const Model model_{tiny_model({.feed_forward_width = 96, .heads = 3, .kv_heads = 1})};
};

TEST_P(LinkFaults, ALinkThatIsFaultyFromTheStartIsRoutedAround) {
  TestCards cards(3);
  cards[2].faults.from_peers = {damage()};
  expect_mended(cards, "the link between TEST1 and TEST2");
  EXPECT_LE(cards[2].faults.from_peers.transfers, 2) << "the pattern test should have given it up";
  EXPECT_GT(cards[1].tally.peer_copies, 100) << "the sound link should stay direct";
}

TEST_P(LinkFaults, OneDamagedTransferInAThousandIsCaught) {
  TestCards cards(3);
  cards[1].faults.from_peers = {damage(), 1000};
  expect_mended(cards, "damaged data, which now goes through host memory");
  EXPECT_GT(cards[1].faults.from_peers.hits, 0);
}

TEST_P(LinkFaults, DamageOnTheWayThroughTheHostIsMendedEachTime) {
  TestCards cards(3, {});
  cards[0].faults.to_host = {damage(), 97};
  expect_mended(cards, "the link between TEST0 and TEST1");
  EXPECT_GT(cards[0].faults.to_host.hits, 5);
}

TEST_P(LinkFaults, WithoutChecksumsTheDamageWouldShow) {
  EngineOptions unchecked = options();
  unchecked.link_checksums = false;
  TestCards sound(3);
  TestCards cards(3);
  cards[1].faults.from_peers = {damage(), 23};
  EXPECT_FALSE(same_bits(generate(cards, unchecked).last_logits, generate(sound, unchecked).last_logits));
}

TEST_P(LinkFaults, ALinkWithNoSoundRouteIsAnErrorAndGivesNoToken) {
  TestCards cards(2, {});
  Engine engine(model_, cards.hardware(), options());
  cards[0].faults.to_host = {damage()};
  Sequence sequence = engine.start_sequence();
  EXPECT_THAT(
      [&] {
        engine.evaluate({&sequence, random_tokens(3)}, 1, [](const Prediction&) { ADD_FAILURE(); });
      },
      fails_with("between TEST0 and TEST1", "trivet doctor"));
  EXPECT_EQ(sequence.size(), 0);
}

INSTANTIATE_TEST_SUITE_P(, LinkFaults,
                         testing::Combine(testing::Values(SplitMode::Layer, SplitMode::Row),
                                          testing::Values(Damage::FlippedBit, Damage::DroppedTail,
                                                          Damage::StaleData)));

TEST(Links, ThePatternsAloneFindADownloadThatDoesNothing) {
  TestCards cards(2, {});
  cards[0].faults.to_host = {Damage::StaleData};
  EXPECT_THAT(
      [&] {
        Engine(Model(tiny_model()), cards.hardware(), {.split = SplitMode::Layer, .link_checksums = false});
      },
      fails_with("between TEST0 and TEST1"));
}

TEST(Links, ARowSplitGetsThroughStepsThatAreAllDamaged) {
  const auto logits = [](const LinkFault& fault) {
    TestCards cards(2, {});
    Engine engine(Model(tiny_model()), cards.hardware(), {.micro_batch = 1, .split = SplitMode::Row});
    cards[1].faults.to_host = fault;
    return logits_of(engine, random_tokens(12));
  };
  EXPECT_TRUE(same_bits(logits({Damage::FlippedBit, 3}), logits({})));
}

TEST(Links, PeerCopiesCanBeSwitchedOff) {
  TestCards cards(2);
  Engine engine(Model(tiny_model()), cards.hardware(), {.split = SplitMode::Layer, .peer_copies = false});
  logits_of(engine, random_tokens(5));
  EXPECT_EQ(cards[0].tally.peer_copies + cards[1].tally.peer_copies, 0);
}

TEST(Links, AFasterCollectiveIsUsedUntilItDamagesATerm) {
  const Model model(tiny_model());
  const std::vector<Token> tokens = random_tokens(9);
  TestCards plain(2);
  Engine by_copies(model, plain.hardware(), {.split = SplitMode::Row});
  const std::vector<float> expected = logits_of(by_copies, tokens);

  TestCards cards(2, {.has_peers = true, .has_collective = true});
  Engine engine(model, cards.hardware(), {.threads = 1, .split = SplitMode::Row});
  cards[0].tally = {.device_bytes = cards[0].tally.device_bytes, .pinned_bytes = cards[0].tally.pinned_bytes};
  EXPECT_TRUE(same_bits(logits_of(engine, tokens), expected));
  EXPECT_EQ(cards[0].tally.gathers, 7);
  EXPECT_EQ(cards[0].tally.peer_copies, 0);

  cards[0].faults.from_peers = {Damage::FlippedBit};
  EXPECT_TRUE(same_bits(logits_of(engine, tokens), expected));
  EXPECT_EQ(cards[0].tally.gathers, 14);
}

TEST(Pipeline, StagesWorkOnSeveralStepsAtOnce) {
  TestCards cards(3);
  Engine engine(Model(tiny_model()), cards.hardware(), {.micro_batch = 8, .split = SplitMode::Layer});
  Sequence sequence = engine.start_sequence();
  std::vector<int> started;
  engine.evaluate({&sequence, random_tokens(40), 40}, 1, [&](const Prediction& prediction) {
    if (prediction.position % 8 == 0) started.push_back(cards[0].tally.embedded_tokens / 8);
  });
  EXPECT_THAT(started, testing::ElementsAre(3, 4, 5, 5, 5));
}

}  // namespace
}  // namespace trivet::test
