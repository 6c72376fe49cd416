// Whatever is done to sequences, each gives the logits of a fresh evaluation of its tokens.
#include <fmt/format.h>

#include <array>
#include <list>
#include <optional>

#include "fixtures/test_cards.h"
#include "fixtures/thread_rank.h"
#include "fixtures/tiny_model.h"
#include "self_check/harness/random.h"
#include "support/compare.h"

namespace trivet::test {
namespace {

constexpr int kRunning = 2;
constexpr int kMaxCached = 12;
constexpr int kMaxSize = 220;

/// Uses an engine at random, as a server might: some sequences run, and others are cached.
class RandomUse {
 public:
  RandomUse(const Model& model, Engine& engine, uint64_t seed)
      : engine_(engine), reference_(model, cpu(), cpu(), {.context = 256, .threads = 1}), random_(seed) {
    for (std::optional<Sequence>& sequence : running_) sequence.emplace(engine.start_sequence());
  }

  void act() {
    std::optional<Sequence>& place = running_.at(random_.below(kRunning));
    Sequence& sequence = place.value();
    const int choice = random_.below(12);
    if (choice < 4) return evaluate_all();
    if (choice < 7) {
      sequence.save(choice == 4 ? SnapshotUse::SharedPrefix : SnapshotUse::Turn);
    } else if (choice == 7) {
      const int size = nearby_size(sequence);
      const int expected = sequence.can_rewind_to(size) ? size : sequence.reach(size);
      sequence.truncate(size);
      EXPECT_EQ(sequence.size(), expected);
    } else if (choice == 8) {
      verify_draft(sequence);
    } else {
      replace_by_fork(place);
    }
  }

  /// How many forks went on from tokens that they did not evaluate.
  int resumed = 0;

 private:
  int nearby_size(const Sequence& sequence) {
    constexpr std::array kMaxDistances{1, 1, 10, 90};
    return std::max(sequence.size() - random_.below(kMaxDistances.at(random_.below(4))), 0);
  }

  std::vector<Token> tokens_for(Sequence& sequence, int max_count) {
    if (sequence.size() + max_count > kMaxSize) sequence.truncate(random_.below(kMaxSize - max_count));
    return random_tokens(1 + random_.below(max_count), random_.below(1 << 20));
  }

  void evaluate_all() {
    std::array<std::vector<Token>, kRunning> tokens;
    std::vector<trivet::TokenRun> runs;
    for (int i = 0; i < kRunning; ++i) {
      Sequence& sequence = running_.at(i).value();
      tokens.at(i) = tokens_for(sequence, random_.below(2) == 0 ? 2 : 70);
      runs.push_back({&sequence, tokens.at(i)});
    }
    engine_.evaluate(runs, kAllLogits, [&](const Prediction& prediction) {
      Sequence fresh = reference_.start_sequence();
      reference_.evaluate({&fresh, runs[prediction.run].sequence->tokens()}, kAllLogits,
                          [&](const Prediction& expected) {
                            EXPECT_LT(relative_error(prediction.logits, expected.logits), kFloatError);
                          });
    });
  }

  void verify_draft(Sequence& sequence) {
    const std::vector<Token> draft = tokens_for(sequence, 6);
    if (draft.empty()) return;
    const TokenRun run{&sequence, draft, static_cast<int>(draft.size())};
    engine_.prepare_to_verify(sequence, run.predictions);
    engine_.verify_drafts({&run, 1}, 1, [&](const Prediction&) { return random_.below(3) > 0; });
  }

  /// Caches the sequence, and runs a fork of a cached or a running one in its place.
  void replace_by_fork(std::optional<Sequence>& place) {
    if (place.value().size() == 0) return;
    if (random_.below(4) > 0) place.value().save();
    cached_.push_front(std::move(place.value()));
    cached_.front().suspend();
    place.emplace(engine_.start_sequence());
    if (cached_.size() > kMaxCached) cached_.pop_back();
    const Sequence& parent =
        random_.below(4) == 0 ? running_.at(random_.below(kRunning)).value()
                              : *std::next(cached_.begin(), random_.below(static_cast<int>(cached_.size())));
    Sequence fork = parent.fork(nearby_size(parent));
    resumed += fork.size() > 0 ? 1 : 0;
    place.emplace(std::move(fork));
  }

  Engine& engine_;
  Engine reference_;
  Random random_;
  std::array<std::optional<Sequence>, kRunning> running_;
  std::list<Sequence> cached_;
};

enum class Spread : uint8_t { OneCard, Layers, Rows, Ranks, CpuLayers };
/// Where there is room for snapshots.
enum class Room : uint8_t { OnDevice, OnHostOnly, None };

void use_at_random(const char* architecture, Spread spread, Room room, uint64_t seed) {
  SCOPED_TRACE(fmt::format("{}, spread {}, room {}, seed {}", architecture, static_cast<int>(spread),
                           static_cast<int>(room), seed));
  const Model model(tiny_model({.architecture = architecture}));
  FaultyDevice host(cpu());
  TestCards cards(spread == Spread::Layers || spread == Spread::Rows ? 2 : 1);
  Hardware hardware = cards.hardware();
  hardware.cpu = &host;
  std::optional<ThreadRank> rank;
  if (spread == Spread::Ranks) hardware.leader = &rank.emplace(model).leader();
  Engine engine(model, hardware,
                {.context = 4096,
                 .micro_batch = 20,
                 .gpu_layers = spread == Spread::CpuLayers ? 2 : 3,
                 .sequences = kRunning,
                 .caches_prompts = room == Room::OnDevice,
                 .threads = 1,
                 .split = spread == Spread::Rows ? SplitMode::Row : SplitMode::Layer,
                 .tensor_split =
                     std::vector<float>(spread == Spread::OneCard || spread == Spread::CpuLayers ? 1 : 2, 1),
                 .max_draft_tokens = 5});
  if (room == Room::None) host.faults.memory = host.tally.device_bytes + kMiB;
  const int all_pages = engine.free_pages();
  {
    RandomUse use(model, engine, seed);
    for (int i = 0; i < 250 && !testing::Test::HasFailure(); ++i) use.act();
    EXPECT_GE(use.resumed, room == Room::None ? 0 : 5);
  }
  EXPECT_EQ(engine.free_pages(), all_pages);
}

TEST(SequenceProperties, AnyUseGivesTheLogitsOfAFreshEvaluation) {
  uint64_t seed = 0;
  for (const char* architecture : {"qwen35", "gpt-oss"}) {
    for (const Spread spread :
         {Spread::OneCard, Spread::Layers, Spread::Rows, Spread::Ranks, Spread::CpuLayers}) {
      for (const Room room : {Room::OnDevice, Room::OnHostOnly, Room::None})
        use_at_random(architecture, spread, room, ++seed);
    }
  }
}

}  // namespace
}  // namespace trivet::test
