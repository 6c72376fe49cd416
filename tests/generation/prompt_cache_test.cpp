// Prompts that come back from host memory.
#include <gmock/gmock.h>

#include <random>

#include "base/file_test.h"
#include "generation/prompt_cache_harness.h"
#include "generation/scheduler.h"

namespace trivet::test {
namespace {

using CacheSource = CacheReport::Source;
using testing::ContainsRegex;

const PromptCacheOptions kAmpleMemory{.memory_bytes = 256 * kMiB};

/// A chat's second turn must be the same, to the bit, wherever its first has been meanwhile.
void expect_same_turn_from_everywhere(const ModelFile& file, const EngineOptions& options,
                                      const Hardware& hardware, const std::filesystem::path& folder) {
  const std::vector<Token> first = random_tokens(kLongPrompt, 1);
  std::vector<Token> second;
  std::shared_ptr<Recorder> expected;
  const auto expect_turn = [&](CachingModel& model, CacheSource source) {
    const auto reply = model.answer(second, kShortReply);
    EXPECT_EQ(reply->end.get().cache.source, source);
    EXPECT_EQ(reply->end.get().cached_tokens, expected->end.get().cached_tokens);
    expect_same_bits(*reply, *expected);
  };
  const auto in_scope = [](const char* scope) { return [scope](Job& job) { job.cache_scope = scope; }; };
  {
    PromptCache cache(kAmpleMemory);
    CachingModel model(cache, file, options, hardware);
    second = next_turn(first, *model.answer(first, kShortReply, in_scope("undisturbed")));
    expected = model.answer(second, kShortReply, in_scope("undisturbed"));
    ASSERT_EQ(expected->end.get().cache.source, CacheSource::Device);
    ASSERT_GE(expected->end.get().cached_tokens, kLongPrompt - 64);

    model.answer(first, kShortReply);
    model.evict();
    expect_turn(model, CacheSource::Host);
  }
  {
    PromptCache cache(kAmpleMemory);
    CachingModel(cache, file, options, hardware).answer(first, kShortReply);
    CachingModel reloaded(cache, file, options, hardware);
    expect_turn(reloaded, CacheSource::Host);
  }
  const PromptCacheOptions with_disk{.memory_bytes = 256 * kMiB, .folder = folder};
  {
    PromptCache cache(with_disk);
    CachingModel(cache, file, options, hardware).answer(first, kShortReply);
  }
  PromptCache cache(with_disk);
  CachingModel restarted(cache, file, options, hardware);
  expect_turn(restarted, CacheSource::Disk);
}

class RestoredChat : public FileTest {};

TEST_F(RestoredChat, HasTheSameBitsInEveryFamily) {
  for (const char* architecture : {"llama", "qwen35", "gpt-oss", "gemma3", "deepseek4"}) {
    SCOPED_TRACE(architecture);
    TestCards card(1);
    expect_same_turn_from_everywhere(narrow_model_of(architecture), exporting(), card.hardware(),
                                     folder_ / architecture);
  }
}

TEST_F(RestoredChat, HasTheSameBitsInBothSplits) {
  for (const char* architecture : kFamilies) {
    for (const SplitMode split : {SplitMode::Layer, SplitMode::Row}) {
      SCOPED_TRACE(testing::Message() << architecture << " " << static_cast<int>(split));
      TestCards cards(2);
      expect_same_turn_from_everywhere(narrow_model_of(architecture), exporting({.split = split}),
                                       cards.hardware(), folder_ / architecture);
      std::filesystem::remove_all(folder_ / architecture);
    }
  }
}

TEST_F(RestoredChat, HasTheSameBitsWithAQuantizedCacheAndWithSnapshotsOnTheHost) {
  for (const char* architecture : {"qwen35", "gpt-oss"}) {
    SCOPED_TRACE(architecture);
    const ModelFile file = narrow_model_of(architecture);
    const EngineOptions options = exporting({.key_type = TensorType::Q8_0, .value_type = TensorType::Q8_0});
    TestCards card(1, {.memory = memory_without_snapshots(Model(file), options)});
    expect_same_turn_from_everywhere(file, options, card.hardware(), folder_ / architecture);
  }
}

TEST(PromptCache, KeepsRepliesDeterministic) {
  for (const char* architecture : kFamilies) {
    SCOPED_TRACE(architecture);
    PromptCache cache(kAmpleMemory);
    CachingModel model(cache, narrow_model_of(architecture),
                       exporting({.micro_batch = 48, .sequences = 2, .deterministic = true}));
    const std::vector<Token> prompt = random_tokens(kLongPrompt, 1);
    const std::vector<Token> second = next_turn(prompt, *model.answer(prompt, kShortReply));
    model.evict();
    const auto restored = model.answer(second, kShortReply);
    EXPECT_EQ(restored->end.get().cache.source, CacheSource::Host);
    EXPECT_EQ(restored->end.get().cached_tokens, 576);
    EXPECT_THAT(describe_cache_use(restored->end.get()),
                ContainsRegex("^restored 576 tokens from host memory"));
    expect_same_bits(*restored,
                     *model.answer(second, kShortReply, [](Job& job) { job.cache_scope.reset(); }));
  }
}

TEST(PromptCache, StoresAndCopiesEachTokenOfAChatOrASharedPrefixOnce) {
  PromptCache cache(kAmpleMemory);
  TestCards card(1);
  CachingModel model(cache, narrow_model_of("llama"), exporting(), card.hardware());
  const uint64_t page = model.engine.plan().page_bytes();
  const auto without_logprobs = [](Job& job) { job.top_logprobs.reset(); };
  const auto pages_copied_for = [&](const std::vector<Token>& prompt) {
    model.answer(prompt, 1, without_logprobs);
    const uint64_t before = card[0].tally.downloaded_bytes;
    model.batcher.save_all_prompts();
    return (card[0].tally.downloaded_bytes - before) / page;
  };
  const std::vector<Token> shared = random_tokens(512, 1);
  const std::vector<Token> turn = joined(shared, random_tokens(64, 2));
  EXPECT_EQ(pages_copied_for(turn), 18U);
  EXPECT_EQ(pages_copied_for(joined(turn, random_tokens(32, 3))), 3U);
  EXPECT_EQ(cache.stats().memory_bytes, 19 * page);
  EXPECT_EQ(pages_copied_for(joined(shared, random_tokens(64, 4))), 2U);
  EXPECT_EQ(cache.stats().memory_bytes, 21 * page);
}

TEST(PromptCache, RestoresInLongCopiesOnlyWhatTheDeviceLacks) {
  PromptCache cache(kAmpleMemory);
  TestCards card(1);
  const ModelFile file = narrow_model_of("llama");
  const std::vector<Token> prompt = random_tokens(705, 1);
  CachingModel(cache, file, exporting(), card.hardware()).answer(prompt, 1);

  CachingModel model(cache, file, exporting(), card.hardware());
  model.answer(joined({prompt.begin(), prompt.begin() + 270}, {1, 2, 3}), 1);
  const Tally before = card[0].tally;
  EXPECT_EQ(model.answer(prompt, 1)->end.get().cached_tokens, 704);
  // Pages 8 to 21 lie in two blocks, each with keys and values for two layers. The rest is the step's arrays.
  EXPECT_EQ((card[0].tally.uploaded_bytes - before.uploaded_bytes) / model.engine.plan().page_bytes(), 14U);
  EXPECT_LE(card[0].tally.uploads - before.uploads, 2 * 4 + 2);
}

TEST(PromptCache, KeepsScopesApartAndTellsNothingOfOthers) {
  PromptCache cache(kAmpleMemory);
  CachingModel model(cache, narrow_model_of("llama"));
  const std::vector<Token> prompt = random_tokens(kLongPrompt, 1);
  model.answer(prompt, 1, [](Job& job) { job.cache_scope = "one key"; });
  model.evict();
  const JobEnd other = model.answer(prompt, 1, [](Job& job) { job.cache_scope = "another"; })->end.get();
  EXPECT_EQ(other.cached_tokens, 0);
  EXPECT_EQ(describe_cache_use(other), "nothing was cached for this client");
  const JobEnd none = model.answer(prompt, 1, [](Job& job) { job.cache_scope.reset(); })->end.get();
  EXPECT_EQ(none.cached_tokens, 0);
  EXPECT_EQ(describe_cache_use(none), "");
}

TEST(PromptCache, MissesForOtherWeightsAndSettings) {
  PromptCache cache(kAmpleMemory);
  const ModelFile file = narrow_model_of("llama");
  const std::vector<Token> prompt = random_tokens(100, 1);
  const auto cached_for = [&](const ModelFile& model, const EngineOptions& options, int cards = 1) {
    TestCards devices(cards);
    return CachingModel(cache, model, exporting(options), devices.hardware())
        .answer(prompt, 1)
        ->end.get()
        .cached_tokens;
  };
  ASSERT_EQ(cached_for(file, {}), 0);
  EXPECT_EQ(cached_for(file, {.context = 512, .micro_batch = 32, .sequences = 3}), 99);

  ModelFile tuned = file;
  std::vector<float> norm = file.tensor("blk.0.attn_norm.weight").to_floats();
  norm.back() *= 1.001F;
  set_vector(tuned, "blk.0.attn_norm.weight", norm);
  EXPECT_EQ(cached_for(tuned, {}), 0);
  ModelFile stretched = file;
  stretched.metadata.set("llama.rope.freq_base", 12345.0);
  EXPECT_EQ(cached_for(stretched, {}), 0);
  EXPECT_EQ(cached_for(file, {.value_type = TensorType::Q8_0}), 0);
  EXPECT_EQ(cached_for(file, {.deterministic = true}), 0);
  EXPECT_EQ(cached_for(file, {.split = SplitMode::Layer}, 2), 0);
  EXPECT_EQ(cached_for(file, {.split = SplitMode::Row}, 2), 0);
}

TEST(PromptCache, SaysWhereAPromptPartedAndWhatThatCost) {
  const std::vector<Token> prompt = random_tokens(kLongPrompt, 1);
  std::vector<Token> edited = prompt;
  edited[300] ^= 1;
  for (const bool is_evicted : {false, true}) {
    const auto report_for = [&](const char* architecture) {
      PromptCache cache(kAmpleMemory);
      CachingModel model(cache, narrow_model_of(architecture));
      model.answer(prompt, 1);
      if (is_evicted) model.evict();
      return describe_cache_use(model.answer(edited, 1)->end.get());
    };
    const std::string parted =
        "parted from the nearest cached prompt at token 300, and the rest cost 300 tokens and [0-9.]+ s";
    EXPECT_THAT(report_for("llama"),
                ContainsRegex((is_evicted ? "^restored 300 tokens from host memory in [0-9.]+ s; " : "^") +
                              parted + "$"));
    EXPECT_THAT(report_for("qwen35"),
                ContainsRegex("^" + parted +
                              "; went back from token 300 to 0 as the model's state had no snapshot there, "
                              "which cost 300 tokens and [0-9.]+ s$"));
  }
}

TEST(PromptCache, StaysWithinItsLimitAndKeepsTheLatest) {
  const ModelFile file = narrow_model_of("llama");
  const uint64_t limit =
      45 * BatcherHarness(file, {{&cpu()}, &cpu()}, exporting()).engine.plan().page_bytes();
  PromptCache cache({.memory_bytes = limit});
  CachingModel model(cache, file);
  for (int chat = 1; chat <= 5; ++chat) {
    model.answer(random_tokens(kLongPrompt, chat), 1);
    model.save_while_idle();
    EXPECT_LE(cache.stats().memory_bytes, limit);
  }
  EXPECT_EQ(model.answer(random_tokens(kLongPrompt, 4), 1)->end.get().cached_tokens, kLongPrompt - 1);
  EXPECT_EQ(model.answer(random_tokens(kLongPrompt, 1), 1)->end.get().cached_tokens, 0);
  EXPECT_GT(cache.release_memory(UINT64_MAX), 0U);
  EXPECT_EQ(cache.stats().memory_bytes, 0U);
}

TEST(PromptCache, MakesRoomForChatsWhoseSnapshotsLeaveTheEngine) {
  const ModelFile file = narrow_model_of("qwen35");
  const EngineOptions options = exporting({.context = 4096});
  const Plan plan = BatcherHarness(file, {{&cpu()}, &cpu()}, options).engine.plan();
  const int chats = (plan.capacity.device_snapshots + plan.snapshots.on_host) / kSnapshotsPerTurn + 3;
  PromptCache cache(
      {.memory_bytes = 2 * chats * (kSnapshotsPerTurn * plan.snapshots.bytes_each + 2 * plan.page_bytes())});
  CachingModel model(cache, file, options);
  // The cache is full long before the last of them.
  for (int chat = 1; chat <= 4 * chats; ++chat) {
    model.answer(random_tokens(48, chat), 1);
    model.save_while_idle();
  }
  const JobEnd end = model.answer(random_tokens(48, 3 * chats + 1), 1)->end.get();
  EXPECT_EQ(end.cache.source, CacheSource::Host);
  EXPECT_EQ(end.cached_tokens, 40);
}

TEST(PromptCache, ReturnsToAWindowWhoseSnapshotLiesInTheNextBlock) {
  PromptCache cache(kAmpleMemory);
  CachingModel model(cache, narrow_model_of("gpt-oss"));
  const std::vector<Token> prompt = random_tokens(256, 1);
  model.answer(prompt, 3);
  const auto expected = model.answer(prompt, 3);
  ASSERT_EQ(expected->end.get().cached_tokens, 255);
  model.evict();
  const auto restored = model.answer(prompt, 3);
  EXPECT_EQ(restored->end.get().cached_tokens, 255);
  expect_same_bits(*restored, *expected);
}

TEST(PromptCache, LetsOthersGenerateWhileARequestWaitsForSaving) {
  PromptCache cache(kAmpleMemory);
  CachingModel model(cache, narrow_model_of("llama"), exporting({.context = 1400, .sequences = 2}));
  model.answer(random_tokens(kLongPrompt, 1), 1);
  const auto running = model.add(random_tokens(4, 2), 40);
  model.batcher.step();
  ASSERT_EQ(cache.stats().memory_bytes, 0U);

  model.add(random_tokens(1000, 3), 1);
  model.batcher.step();
  EXPECT_EQ(model.batcher.stats().waiting, 1);
  EXPECT_GT(cache.stats().memory_bytes, 0U);
  EXPECT_EQ(running->count, 3);
  model.finish();
  EXPECT_GE(model.answer(random_tokens(kLongPrompt, 1), 1)->end.get().cached_tokens, kLongPrompt - 1);
}

TEST(PromptCache, AdmitsTwoRequestsThatEachNeedThePagesOfTheOthersPrefix) {
  PromptCache cache(kAmpleMemory);
  CachingModel model(cache, narrow_model_of("llama"), exporting({.context = 256, .sequences = 2}));
  for (const int chat : {1, 2}) model.answer(random_tokens(64, chat), 1);
  std::vector<std::shared_ptr<Recorder>> replies;
  for (const int chat : {1, 2})
    replies.push_back(model.add(joined(random_tokens(64, chat), random_tokens(180, 3)), 1));
  for (int step = 0; step < 100; ++step) model.batcher.step();
  for (const auto& reply : replies) {
    ASSERT_TRUE(reply->has_ended());
    EXPECT_EQ(reply->end.get().cached_tokens, 64);
  }
}

TEST(PromptCache, GivesTheRightReplyWhicheverCopyOfARestoreFails) {
  for (const char* architecture : kFamilies) {
    const ModelFile file = narrow_model_of(architecture);
    const EngineOptions options = exporting({.context = 128, .micro_batch = 32, .deterministic = true});
    const std::vector<Token> prompt = random_tokens(80, 1);
    for (int copy = 1; copy <= 9; copy += 2) {
      SCOPED_TRACE(testing::Message() << architecture << " " << copy);
      PromptCache cache(kAmpleMemory);
      TestCards card(1);
      const auto expected = CachingModel(cache, file, options, card.hardware()).answer(prompt, 3);
      CachingModel model(cache, file, options, card.hardware());
      card[0].faults.copies_until_failure = copy;
      const auto reply = model.answer(prompt, 3);
      EXPECT_EQ(card[0].faults.copies_until_failure, 0);
      expect_same_bits(*reply, *expected);
    }
  }
}

class BusyServer : public FileTest {};

/// Deterministic replies show any wrong byte. Memory, the disk and the device are all too small.
TEST_F(BusyServer, GivesEveryChatTheRepliesThatItGetsWithoutACache) {
  for (const char* architecture : kFamilies) {
    SCOPED_TRACE(architecture);
    const Model model(narrow_model_of(architecture));
    const EngineOptions options =
        exporting({.context = 1024, .micro_batch = 32, .sequences = 3, .deterministic = true});
    BatcherHarness plain(model.file(), {{&cpu()}, &cpu()}, options);
    const uint64_t chat_bytes =
        14 * plain.engine.plan().page_bytes() + plain.engine.plan().snapshots.bytes_each;
    PromptCache cache(
        {.memory_bytes = 2 * chat_bytes, .folder = folder_ / architecture, .disk_bytes = 6 * chat_bytes});
    std::mt19937 dice(1);
    std::vector<std::vector<Token>> chats(6, random_tokens(100, 1));
    int restored = 0;
    for (int load = 0; load < 2; ++load) {
      Engine engine(model, cpu(), cpu(), options);
      Scheduler scheduler(engine, 8, nullptr, &cache);
      for (int turn = 0; turn < 3; ++turn) {
        std::vector<std::shared_ptr<Recorder>> replies;
        for (std::vector<Token>& chat : chats) {
          chat = joined(chat, random_tokens(30 + dice() % 50, 2 + dice() % 1000));
          scheduler.submit(greedy_job(chat, 3, replies.emplace_back(std::make_shared<Recorder>())));
          if (dice() % 8 == 0) replies.back()->cancelled = true;
        }
        for (size_t i = 0; i < chats.size(); ++i) {
          restored += replies[i]->end.get().cache.source != CacheSource::Device;
          if (!replies[i]->cancelled)
            expect_same_bits(*replies[i],
                             *plain.answer(chats[i], 3, [](Job& job) { job.cache_scope.reset(); }));
        }
      }
    }
    EXPECT_GT(restored, 0);
    EXPECT_LE(cache.stats().disk_bytes, 6 * chat_bytes);
  }
}

}  // namespace
}  // namespace trivet::test
