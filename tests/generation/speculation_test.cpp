// Drafts, accepted or rejected, leave a reply as it is.
#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "files/vocabulary/keys.h"
#include "fixtures/batcher_harness.h"
#include "fixtures/test_cards.h"
#include "fixtures/tiny_model.h"
#include "generation/generate.h"
#include "generation/speculation/lookup_drafter.h"
#include "generation/speculation/model_drafter.h"

namespace trivet::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// Knows whole texts, which it tells apart by their second tokens, but gets every `period`th token wrong.
class OracleDrafter final : public TextDrafter {
 public:
  OracleDrafter(std::vector<std::vector<Token>> texts, size_t period) : texts_(std::move(texts)) {
    for (std::vector<Token>& text : texts_) {
      for (size_t i = 0; i < text.size(); i += period) text[i] = (text[i] + 1) % 300;
    }
  }
  OracleDrafter(const std::vector<Token>& text, size_t period)
      : OracleDrafter(std::vector<std::vector<Token>>(1, text), period) {}

  std::vector<Token> continue_text(std::span<const Token> text, int max_count) override {
    const auto found = std::ranges::find(texts_, text[1], [](const auto& known) { return known[1]; });
    const std::vector<Token>& whole = found != texts_.end() ? *found : texts_.front();
    std::vector<Token> draft(whole.begin() + std::ssize(text), whole.end());
    draft.resize(max_count);
    return draft;
  }

 private:
  std::vector<std::vector<Token>> texts_;
};

/// Fails as it is told to, and counts how it is used.
class FailingDrafter final : public TextDrafter {
 public:
  std::vector<Token> continue_text(std::span<const Token> /*text*/, int /*max_count*/) override {
    ++calls;
    if (failure) std::rethrow_exception(failure);
    return {-1};
  }

  void forget() override { ++forgotten; }

  std::exception_ptr failure;
  int calls = 0;
  int forgotten = 0;
};

class Speculation : public testing::Test {
 protected:
  static Model model_of(const char* architecture) {
    return Model(tiny_model({.architecture = architecture, .kv_heads = 1}));
  }

  /// The prompt with its reply.
  std::vector<Token> text_of(Engine& engine, Speculator* speculator, int max_tokens = 70) {
    std::vector<Token> text = prompt_;
    Batcher batcher(engine, speculator);
    report_ = generate(
        batcher, {.prompt = prompt_, .max_tokens = max_tokens, .sampling = sampling_},
        [&](const JobOutput& output) { text.push_back(output.choice.value().token); },
        [&] { return std::ssize(text) == last_size_; });
    return text;
  }

  static Speculator with(std::unique_ptr<Drafter> drafter) {
    Speculator speculator;
    speculator.add(std::move(drafter));
    return speculator;
  }

  std::vector<Token> prompt_ = random_tokens(40);
  const EngineOptions options_{.context = 160, .micro_batch = 16, .max_draft_tokens = 6};
  SamplerSettings sampling_{.repeat_penalty = 1.2F, .top_k = 5, .seed = 3};
  int last_size_ = 0;
  JobEnd report_;
};

TEST_F(Speculation, TheSameSeedGivesTheSameReply) {
  for (const char* architecture : {"llama", "qwen35", "gpt-oss", "deepseek4"}) {
    Engine engine(model_of(architecture), cpu(), cpu(), options_);
    const std::vector<Token> plain = text_of(engine, nullptr);
    for (const size_t period : {1, 4, 11}) {
      SCOPED_TRACE(fmt::format("{}, with one wrong draft token in {}", architecture, period));
      Speculator speculator = with(std::make_unique<OracleDrafter>(plain, period));
      EXPECT_EQ(text_of(engine, &speculator), plain);
      EXPECT_GE(report_.drafts.drafted, report_.drafts.accepted + (period > 1 ? 3 : 0));
      EXPECT_EQ(report_.drafts.accepted > 20, period > 1);
    }
  }
}

TEST_F(Speculation, WorksAcrossSplits) {
  TestCards cards(2);
  for (const SplitMode split : {SplitMode::Layer, SplitMode::Row}) {
    EngineOptions options = options_;
    options.split = split;
    Engine engine(Model(tiny_model({.architecture = "qwen35"})), cards.hardware(), options);
    const std::vector<Token> plain = text_of(engine, nullptr);
    Speculator speculator = with(std::make_unique<OracleDrafter>(plain, 9));
    EXPECT_EQ(text_of(engine, &speculator), plain);
    EXPECT_GT(report_.drafts.accepted, 20U);
    EXPECT_GT(report_.drafts.drafted, report_.drafts.accepted);
  }
}

TEST_F(Speculation, AcceptedTokensShareAStep) {
  Engine engine(model_of("llama"), cpu(), cpu(), options_);
  const std::vector<Token> plain = text_of(engine, nullptr, 71);
  Speculator speculator = with(std::make_unique<OracleDrafter>(plain, 1000));
  EXPECT_EQ(text_of(engine, &speculator, 71), plain);
  EXPECT_GT(report_.drafts.accepted, 55U);
  EXPECT_EQ(report_.drafts.drafted, report_.drafts.accepted);
  EXPECT_EQ(engine.plan().capacity.logit_rows, 7);
}

TEST_F(Speculation, StopsWhereThePlainReplyDoes) {
  Engine engine(model_of("qwen35"), cpu(), cpu(), options_);
  const std::vector<Token> plain = text_of(engine, nullptr, -1);
  Speculator speculator = with(std::make_unique<OracleDrafter>(plain, 1000));
  EXPECT_EQ(text_of(engine, &speculator, -1), plain);
  EXPECT_EQ(report_.stop, StopReason::ContextFull);
  EXPECT_EQ(text_of(engine, &speculator, 4).size(), 44U);
  EXPECT_EQ(report_.stop, StopReason::TokenLimit);
  last_size_ = 51;
  EXPECT_EQ(text_of(engine, &speculator).size(), 51U);
  EXPECT_EQ(report_.stop, StopReason::Cancelled);
}

TEST_F(Speculation, AModelDraftsItsOwnGreedyReplyAndRecoversFromAnother) {
  for (const char* architecture : {"llama", "qwen35"}) {
    SCOPED_TRACE(architecture);
    const Model model = model_of(architecture);
    Engine engine(model, cpu(), cpu(), options_);
    EngineOptions own = options_;
    own.is_draft_model = true;
    Speculator speculator =
        with(std::make_unique<ModelDrafter>(std::make_unique<Engine>(model, cpu(), cpu(), own), 0));
    sampling_ = {.top_k = 2, .temperature = 5};
    const std::vector<Token> sampled = text_of(engine, nullptr);
    EXPECT_EQ(text_of(engine, &speculator), sampled);
    EXPECT_GT(report_.drafts.accepted, 0U);

    sampling_ = {.temperature = 0};
    const std::vector<Token> greedy = text_of(engine, nullptr);
    EXPECT_EQ(text_of(engine, &speculator), greedy);
    EXPECT_EQ(report_.drafts.accepted, report_.drafts.drafted);
    EXPECT_GT(report_.drafts.drafted, 50U);
  }
}

TEST_F(Speculation, ADraftModelMayHaveASmallerContextAndAnotherVocabularySize) {
  Engine engine(model_of("llama"), cpu(), cpu(), options_);
  const std::vector<Token> plain = text_of(engine, nullptr);
  for (const int vocabulary : {200, 900}) {
    auto draft = std::make_unique<Engine>(Model(tiny_model({.vocabulary = vocabulary})), cpu(), cpu(),
                                          EngineOptions{.context = 24, .max_draft_tokens = 3});
    Speculator speculator = with(std::make_unique<ModelDrafter>(std::move(draft), 0));
    EXPECT_EQ(text_of(engine, &speculator), plain);
    EXPECT_GT(report_.drafts.drafted, 0U);
  }
}

TEST_F(Speculation, OneStepVerifiesTheDraftsOfSeveralJobsAndLeavesTheirBits) {
  for (const char* architecture : {"llama", "qwen35", "gpt-oss"}) {
    for (const bool deterministic : {false, true}) {
      SCOPED_TRACE(fmt::format("{}, deterministic: {}", architecture, deterministic));
      Engine engine(model_of(architecture), cpu(), cpu(),
                    {.context = 512, .sequences = 3, .deterministic = deterministic, .max_draft_tokens = 6});
      const auto answer = [&](Speculator* speculator) {
        Batcher batcher(engine, speculator);
        std::vector<std::shared_ptr<Recorder>> replies;
        for (int i = 0; i < 3; ++i)
          batcher.add(greedy_job(random_tokens(9 + 20 * i, i), 50,
                                 replies.emplace_back(std::make_shared<Recorder>())));
        while (!batcher.is_idle()) batcher.step();
        EXPECT_EQ(batcher.stats().used_pages, batcher.stats().cached_pages);
        return replies;
      };
      const auto plain = answer(nullptr);
      std::vector<std::vector<Token>> texts(3);
      for (int i = 0; i < 3; ++i) texts[i] = joined(random_tokens(9 + 20 * i, i), plain[i]->tokens());
      Speculator speculator = with(std::make_unique<OracleDrafter>(texts, 13));
      const auto drafted = answer(&speculator);
      for (int i = 0; i < 3; ++i) {
        EXPECT_EQ(drafted[i]->tokens(), plain[i]->tokens());
        EXPECT_EQ(drafted[i]->logprobs(), plain[i]->logprobs());
        const DraftCounts counts = drafted[i]->end.get().drafts;
        EXPECT_GT(counts.accepted, 15U);
        EXPECT_GT(counts.drafted, counts.accepted);
      }
    }
  }
}

TEST_F(Speculation, BacksOffFromADrafterThatIsWrongAndReturnsWhenItIsRight) {
  Engine engine(model_of("llama"), cpu(), cpu(), options_);
  const std::vector<Token> plain = text_of(engine, nullptr, 110);
  std::vector<Token> known = plain;
  std::fill_n(known.begin(), 90, 300);
  Speculator speculator = with(std::make_unique<OracleDrafter>(known, 1000));
  EXPECT_EQ(text_of(engine, &speculator, 110), plain);
  EXPECT_LE(report_.drafts.drafted - report_.drafts.accepted, 2U);
  EXPECT_GT(report_.drafts.accepted, 30U);
}

TEST_F(Speculation, OptionalDraftsAreVerifiedOnlyInExactSteps) {
  FaultyDevice gpu(cpu());
  EngineOptions options = options_;
  for (const bool is_optional : {false, true}) {
    options.drafts_are_optional = is_optional;
    Engine engine(model_of("llama"), gpu, cpu(), options);
    ASSERT_EQ(engine.exact_tokens(), 1);
    const std::vector<Token> plain = text_of(engine, nullptr, 20);
    Speculator speculator = with(std::make_unique<OracleDrafter>(plain, 1000));
    EXPECT_EQ(text_of(engine, &speculator, 20), plain);
    EXPECT_EQ(report_.drafts.drafted == 0, is_optional);
  }
}

TEST_F(Speculation, OptionalDraftsMoveNoWeightAndTakeNoSnapshot) {
  EngineOptions options = options_;
  options.drafts_are_optional = true;
  const auto plan_of = [&](const Model& model, uint64_t memory) {
    return fit(model, options, stated_budget(memory, cpu().layout()), budget_of(cpu()));
  };
  EXPECT_EQ(plan_of(model_of("deepseek4"), kGiB).capacity.max_draft_tokens, 0);
  const Model model = model_of("qwen35");
  EXPECT_EQ(plan_of(model, kGiB).capacity.max_draft_tokens, 6);
  const Plan tight = plan_of(model, memory_without_snapshots(model, {.context = 160, .micro_batch = 16}));
  EXPECT_EQ(tight.capacity.max_draft_tokens, 0);
  EXPECT_EQ(tight.stages.size(), 1U);
}

TEST_F(Speculation, ADraftCostsMoreDeepInASequence) {
  const Engine engine(model_of("llama"), cpu(), cpu(), options_);
  EXPECT_GT(engine.token_cost(100'000), engine.token_cost(0) + 0.5F);
  EXPECT_LT(engine.token_cost(100'000), 1);
}

TEST_F(Speculation, ADrafterThatThrowsIsAskedAgainOnlyForTheNextReply) {
  Engine engine(model_of("llama"), cpu(), cpu(), options_);
  const std::vector<Token> plain = text_of(engine, nullptr, 9);
  auto owned = std::make_unique<FailingDrafter>();
  FailingDrafter& drafter = *owned;
  Speculator speculator = with(std::move(owned));
  for (const auto& failure :
       {std::make_exception_ptr(std::bad_alloc()), std::make_exception_ptr(Error("lost"))}) {
    drafter.failure = failure;
    EXPECT_EQ(text_of(engine, &speculator, 9), plain);
    EXPECT_EQ(std::exchange(drafter.calls, 0), 1);
  }
}

TEST_F(Speculation, ADraftModelWithANanDraftsAgainForAnotherText) {
  Engine engine(model_of("llama"), cpu(), cpu(), options_);
  sampling_ = {.temperature = 0};
  ModelFile file = tiny_model({.kv_heads = 1});
  std::vector<float> table = file.tensors.front().to_floats();
  table[300 * 64] = std::nanf("");
  file.tensors.front().data = std::as_bytes(std::span(table));
  Speculator speculator =
      with(std::make_unique<ModelDrafter>(std::make_unique<Engine>(Model(file), cpu(), cpu(), options_), 0));
  for (const Token token : {300, 7}) {
    prompt_[20] = token;
    const std::vector<Token> plain = text_of(engine, nullptr, 12);
    EXPECT_EQ(text_of(engine, &speculator, 12), plain);
    EXPECT_EQ(report_.drafts.accepted > 0, token != 300);
  }
}

TEST_F(Speculation, ADrafterRemembersATextOnlyWithinItsCacheScope) {
  Engine engine(model_of("llama"), cpu(), cpu(), options_);
  auto owned = std::make_unique<FailingDrafter>();
  FailingDrafter& drafter = *owned;
  Speculator speculator = with(std::move(owned));
  Batcher batcher(engine, &speculator);
  const auto forgets = [&](const std::optional<std::string>& scope) {
    generate(batcher, {.prompt = prompt_, .max_tokens = 4, .cache_scope = scope}, [](const JobOutput&) {});
    return std::exchange(drafter.forgotten, 0) > 0;
  };
  forgets("ann");
  EXPECT_FALSE(forgets("ann"));
  EXPECT_TRUE(forgets("bob"));
  EXPECT_TRUE(forgets(std::nullopt));
  EXPECT_TRUE(forgets(std::nullopt));
}

TEST_F(Speculation, StateWithoutACommitGetsNoDraftsWithoutRoomForASnapshot) {
  const Model model = model_of("deepseek4");
  FaultyDevice host(cpu());
  FaultyDevice gpu(cpu(), {.memory = memory_without_snapshots(model, options_)});
  Engine engine(model, gpu, host, options_);
  ASSERT_EQ(engine.plan().capacity.device_snapshots, 0);
  const std::vector<Token> plain = text_of(engine, nullptr, 20);
  Speculator speculator = with(std::make_unique<OracleDrafter>(plain, 1000));
  EXPECT_EQ(text_of(engine, &speculator, 20), plain);
  EXPECT_GT(report_.drafts.accepted, 0U) << "the host has room";
  host.faults.memory = host.tally.device_bytes + kMiB;
  EXPECT_EQ(text_of(engine, &speculator, 20), plain);
  EXPECT_EQ(report_.drafts.drafted, 0U);
}

TEST(Lookup, ContinuesTheLongestAndLatestOccurrenceOfTheEnd) {
  const auto propose = [](std::vector<Token> text, int max_count = 8) {
    return LookupDrafter().continue_text(text, max_count);
  };
  EXPECT_THAT(propose({1}), IsEmpty());
  EXPECT_THAT(propose({1, 2, 9, 1, 2}), IsEmpty());
  EXPECT_THAT(propose({1, 2, 3, 4, 5, 6, 7, 1, 2, 3}), ElementsAre(4, 5, 6));
  EXPECT_THAT(propose({0, 1, 2, 3, 4, 9, 1, 2, 3, 5, 0, 1, 2, 3}, 1), ElementsAre(4));
  EXPECT_THAT(propose({1, 2, 3, 4, 9, 1, 2, 3, 5, 0, 1, 2, 3}, 1), ElementsAre(5));
  EXPECT_THAT(propose({7, 8, 7, 8, 7, 8}), ElementsAre(7, 8, 7, 8));
}

TEST(DraftModel, MustShareTheVocabulary) {
  const auto vocabulary = [](int first, int end) {
    std::vector<std::string> tokens;
    for (int i = first; i < end; ++i) tokens.push_back(std::to_string(i));
    Metadata metadata;
    metadata.set(tokenizer_keys::kTokens, tokens);
    return metadata;
  };
  EXPECT_NO_THROW(check_shared_vocabulary(vocabulary(0, 97), vocabulary(0, 100)));
  EXPECT_THAT([&] { check_shared_vocabulary(vocabulary(1, 101), vocabulary(0, 100)); },
              fails_with("only 0 of", "100 tokens"));
}

TEST(DraftModel, ItsMemoryCountsWhereTheDriverReportsNone) {
  FaultyDevice gpu(cpu(), {.free_memory = Faults::FreeMemory::Unknown});
  const Model model(tiny_model());
  const Engine draft(model, gpu, cpu(), {});
  const Hardware alone{{&gpu}, &cpu()};
  const Hardware beside{{&gpu}, &cpu(), nullptr, {draft.plan()}};
  EXPECT_EQ(alone.budgets(model)[0].available - beside.budgets(model)[0].available,
            draft.plan().head().use.total());
}

}  // namespace
}  // namespace trivet::test
