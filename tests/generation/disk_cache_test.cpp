// The prompt cache's folder, and all that may happen to it.
#include <sys/resource.h>

#include <csignal>
#include <fstream>

#include "base/file_test.h"
#include "base/os/files.h"
#include "generation/prompt_cache_harness.h"

namespace trivet::test {
namespace {

using std::filesystem::path;

class CacheFolder : public FileTest {
 protected:
  PromptCacheOptions options(uint64_t disk_bytes = kGiB, uint64_t memory_bytes = 64 * kMiB) const {
    return {memory_bytes, folder_ / "cache", disk_bytes};
  }
  path entries() const { return folder_ / "cache" / "trivet-prompts"; }

  /// Starts a server, which answers one chat and stops. A reply that reused anything wrong would differ.
  std::shared_ptr<Recorder> run(int chat, const PromptCacheOptions& cache_options) const {
    PromptCache cache(cache_options);
    return CachingModel(cache, model_, engine_options_).answer(random_tokens(kLongPrompt, chat), 3);
  }
  int cached_tokens_of(int chat, const PromptCacheOptions& cache_options) const {
    return run(chat, cache_options)->end.get().cached_tokens;
  }

  std::vector<path> files() const { return {std::filesystem::directory_iterator(entries()), {}}; }
  uint64_t bytes_on_disk() const {
    uint64_t bytes = 0;
    for (const path& file : files()) bytes += file_size(file);
    return bytes;
  }

  /// The format is in docs/prompt-cache.md.
  path pages_from(int32_t start) const {
    for (const path& file : files()) {
      const std::string bytes = read_file(file);
      if (bytes.starts_with(std::string("TRIVETPC\1\0\0\0\1\0\0\0", 16)) &&
          bytes.substr(48, 4) == std::string(reinterpret_cast<const char*>(&start), 4))
        return file;
    }
    ADD_FAILURE() << "no file has the pages from " << start;
    return {};
  }

  static void write(const path& file, const std::string& bytes) {
    std::ofstream(file, std::ios::binary) << bytes;
  }

  /// What deterministic chunks of 64 leave of a prompt.
  static constexpr int kReused = 576;
  ModelFile model_ = narrow_model_of("llama");
  EngineOptions engine_options_ = exporting({.deterministic = true});
};

TEST_F(CacheFolder, IsPrivateAndHoldsNoKey) {
  {
    PromptCache cache(options());
    CachingModel(cache, model_).answer(random_tokens(kLongPrompt, 1), 1, [](Job& job) {
      job.cache_scope = "sk-secret";
    });
  }
  using std::filesystem::perms;
  EXPECT_EQ(status(entries().parent_path()).permissions(), perms::owner_all);
  EXPECT_EQ(status(entries()).permissions(), perms::owner_all);
  ASSERT_EQ(files().size(), 3U);
  for (const path& file : files()) {
    EXPECT_EQ(status(file).permissions(), perms::owner_read | perms::owner_write);
    EXPECT_THAT(read_file(file), testing::Not(testing::HasSubstr("secret")));
  }
}

TEST_F(CacheFolder, IsRefusedIfItIsAFileOrALink) {
  write(folder_ / "cache", "notes");
  EXPECT_ERROR(PromptCache{options()}, "cannot create the folder");
  std::filesystem::remove(folder_ / "cache");
  create_directories(folder_ / "cache");
  create_directory_symlink(folder_, entries());
  EXPECT_ERROR(PromptCache{options()}, "trivet-prompts");
}

TEST_F(CacheFolder, LosesOnlyWhatFollowsADamagedFileAndRepairsIt) {
  const auto expected = run(1, options());
  const path victim = pages_from(256);
  const std::string whole = read_file(victim);
  std::vector<std::string> damaged{"",
                                   whole.substr(0, 5),
                                   whole.substr(0, 100),
                                   whole.substr(0, whole.size() - 1),
                                   whole + "x",
                                   std::string(whole.size(), '\0'),
                                   read_file(pages_from(0))};
  // The magic, the version, each other field, a token, the header's hash, and both ends of the payload.
  for (const size_t offset :
       std::initializer_list<size_t>{0, 8, 12, 16, 48, 55, 56, 64, 72, 80, 96, 1120, 1136, whole.size() - 1})
    damaged.emplace_back(whole)[offset] ^= 2;
  for (size_t i = 0; i < damaged.size(); ++i) {
    SCOPED_TRACE(i);
    write(victim, damaged[i]);
    const auto reply = run(1, options());
    EXPECT_EQ(reply->end.get().cached_tokens, 256);
    expect_same_bits(*reply, *expected);
    EXPECT_TRUE(read_file(victim) == whole);
  }
  EXPECT_EQ(cached_tokens_of(1, options()), kReused);
}

TEST_F(CacheFolder, TakesAModelWithStateBackToItsStartIfItsPagesAreDamaged) {
  for (const char* architecture : {"qwen35", "gpt-oss"}) {
    std::filesystem::remove_all(entries());
    model_ = narrow_model_of(architecture);
    const auto expected = run(1, options());
    std::string bytes = read_file(pages_from(512));
    bytes.back() ^= 1;
    write(pages_from(512), bytes);
    const auto reply = run(1, options());
    EXPECT_THAT(describe_cache_use(reply->end.get()),
                testing::StartsWith("went back from token 576 to 0 as a part could not be restored"));
    expect_same_bits(*reply, *expected);
    EXPECT_EQ(cached_tokens_of(1, options()), kReused);
  }
}

TEST_F(CacheFolder, StaysWithinItsLimitAndDeletesOnlyItsOwnFiles) {
  run(1, options());
  const uint64_t limit = bytes_on_disk() * 5 / 2;
  const std::string hex(64, 'a');
  const std::vector<path> foreign{entries().parent_path() / "notes.txt", entries() / "notes.prompt",
                                  entries() / (hex + ".prompt"), entries() / (hex + ".0.partial")};
  const path abandoned = entries() / (hex + ".1.partial");
  for (const path& file : foreign) write(file, "mine");
  write(abandoned, "TRIVETPC");
  create_symlink(foreign[0], entries() / (std::string(64, 'b') + ".prompt"));
  for (const path& file : files()) last_write_time(file, last_write_time(file) - std::chrono::hours(1));

  for (const int chat : {2, 1, 3}) {
    run(chat, options(limit));
    EXPECT_LE(bytes_on_disk(), limit);
  }
  EXPECT_EQ(cached_tokens_of(1, options(limit)), kReused);
  EXPECT_LT(cached_tokens_of(2, options(limit)), kReused);

  run(4, options(kKiB));
  EXPECT_EQ(files().size(), 4U);
  for (const path& file : foreign) EXPECT_EQ(read_file(file), "mine");
  EXPECT_FALSE(exists(abandoned));
}

TEST_F(CacheFolder, KeepsOneFileForTheGrowingEndOfAChat) {
  std::vector<Token> chat = random_tokens(300, 1);
  for (int turn = 0; turn < 3; ++turn) {
    PromptCache cache(options());
    chat = next_turn(chat, *CachingModel(cache, model_).answer(chat, 3));
  }
  EXPECT_EQ(files().size(), 2U);
}

TEST_F(CacheFolder, HoldsAChatThatIsLargerThanTheMemory) {
  const auto expected = run(1, options());
  const uint64_t memory = file_size(pages_from(0));
  std::filesystem::remove_all(entries());
  run(1, options(kGiB, memory));
  const auto reply = run(1, options(kGiB, memory));
  EXPECT_EQ(reply->end.get().cached_tokens, kReused);
  expect_same_bits(*reply, *expected);
}

TEST_F(CacheFolder, ComesToNoHarmWhenWritesFail) {
  run(1, options());
  const uint64_t before = bytes_on_disk();
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
  const rlimit full{4096, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &full), 0);
  int cached = 0;
  {
    PromptCache cache(options(kGiB, 5 * before / 2));
    CachingModel model(cache, model_, engine_options_);
    for (const int chat : {2, 3, 4, 5, 4})
      cached = model.answer(random_tokens(kLongPrompt, chat), 1)->end.get().cached_tokens;
  }
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(cached, kReused);
  EXPECT_EQ(bytes_on_disk(), before);
  EXPECT_EQ(cached_tokens_of(1, options()), kReused);
}

TEST_F(CacheFolder, MayBeSharedByTwoServersAndEmptiedWhileTheyRun) {
  const auto expected = run(1, options());
  const uint64_t limit = bytes_on_disk() * 5 / 2;
  {
    PromptCache first_cache(options(limit));
    PromptCache second_cache(options(limit));
    CachingModel first(first_cache, model_, engine_options_);
    CachingModel second(second_cache, model_, engine_options_);
    std::filesystem::remove(pages_from(256));
    for (CachingModel* model : {&first, &second})
      expect_same_bits(*model->answer(random_tokens(kLongPrompt, 1), 3), *expected);
    for (int chat = 2; chat <= 5; ++chat)
      (chat % 2 == 0 ? first : second).answer(random_tokens(kLongPrompt, chat), 1);
  }
  EXPECT_LE(bytes_on_disk(), limit);
  EXPECT_EQ(cached_tokens_of(4, options(limit)), kReused);
}

}  // namespace
}  // namespace trivet::test
