// How models share a GPU's memory. tests/python/server/test_server_pool.py has the rest, over real sockets.
#include "serving/pool/model_pool.h"

#include <future>

#include "engine/plan/fit.h"
#include "files/gguf/writer.h"
#include "fixtures/evaluation.h"
#include "fixtures/faulty_device.h"
#include "fixtures/tiny_model.h"
#include "fixtures/toy_vocabulary.h"
#include "serving/pool/memory_sharing.h"

namespace trivet::test {
namespace {

/// Models of 4.3 GiB with a cache of 576 MiB, on cards whose driver reports no free memory, so that only
/// plans count.
class MemorySharing : public testing::Test {
 protected:
  static Faults card(uint64_t gibibytes) {
    return {.memory = gibibytes * kGiB, .free_memory = Faults::FreeMemory::Unknown};
  }

  /// Adds a model on the emptiest device.
  void load(Hardware& hardware, const EngineOptions& options) const {
    const Hardware chosen = with_emptiest_device_first(model_, hardware, options);
    hardware.other_engines.push_back(fit(model_, options, chosen.budgets(model_), chosen.host()));
  }

  const Model model_{large_header()};
  const EngineOptions short_context_{.max_context = kUsualContext};
};

TEST_F(MemorySharing, AsFewModelsLeaveAsGiveTheNewOneAllItsLayers) {
  FaultyDevice gpu(cpu(), card(14));
  Hardware hardware{{&gpu}, &cpu()};
  for (const size_t expected : {0, 0}) {
    EXPECT_EQ(engines_in_the_way(model_, hardware, short_context_), expected);
    load(hardware, short_context_);
  }
  EXPECT_EQ(engines_in_the_way(model_, hardware, short_context_), 1U);
}

TEST_F(MemorySharing, AModelLeavesRatherThanCostTheNewOneContext) {
  FaultyDevice gpu(cpu(), card(14));
  Hardware hardware{{&gpu}, &cpu()};
  load(hardware, short_context_);
  EXPECT_EQ(engines_in_the_way(model_, hardware, {.max_context = 8192}), 0U);
  EXPECT_EQ(engines_in_the_way(model_, hardware, {.max_context = 32768}), 1U);
}

TEST_F(MemorySharing, ASecondModelTakesTheSecondCard) {
  FaultyDevice first(cpu(), card(8), 0);
  FaultyDevice second(cpu(), card(8), 1);
  Hardware hardware{{&first, &second}, &cpu()};
  load(hardware, short_context_);
  EXPECT_EQ(engines_in_the_way(model_, hardware, short_context_), 0U);
  load(hardware, short_context_);
  EXPECT_EQ(hardware.other_engines[0].head().budget.device, &first);
  EXPECT_EQ(hardware.other_engines[1].head().budget.device, &second);
  EXPECT_EQ(engines_in_the_way(model_, hardware, short_context_), 1U);
}

TEST_F(MemorySharing, AModelThatCannotFitIsRefusedBeforeAnyLeaves) {
  FaultyDevice gpu(cpu(), card(8));
  Hardware hardware{{&gpu}, &cpu()};
  load(hardware, short_context_);
  EXPECT_THROW(engines_in_the_way(model_, hardware, {.context = 1 << 17, .no_cpu = true}), Error);
}

class SharedGpu : public testing::Test {
 protected:
  SharedGpu() {
    ModelFile file = tiny_model();
    const Metadata vocabulary = toy_byte_level("qwen2");
    for (const auto& [key, entry] : vocabulary.entries()) file.metadata.set(key, entry.value);
    GgufWriter writer(path_, file.metadata, file.tensors);
    for (const Tensor& tensor : file.tensors) writer.write(tensor.data);
    writer.finish();
  }
  ~SharedGpu() override { std::filesystem::remove(path_); }

  static LoadSettings on(Device& gpu) {
    return {
        .hardware = {{&gpu}, &cpu()}, .engine = {.threads = 1}, .serving = [](const Metadata& /*metadata*/) {
          return ServingOptions{.sampling = [] { return SamplerSettings{}; }};
        }};
  }

  std::future<ModelLease> ask(ModelPool& pool, const std::string& name) const {
    const auto promise = std::make_shared<std::promise<ModelLease>>();
    const auto resume = [promise](ModelLease lease, const std::exception_ptr& failure) {
      // A promise would keep its lease for as long as the pool keeps the waiter.
      std::promise<ModelLease> once = std::move(*promise);
      failure ? once.set_exception(failure) : once.set_value(std::move(lease));
    };
    std::future<ModelLease> future = promise->get_future();
    if (ModelLease lease = pool.acquire({name, path_}, {.has_left = [] { return false; }, .resume = resume}))
      resume(std::move(lease), nullptr);
    return future;
  }

  static std::vector<std::string> loaded(const ModelPool& pool) {
    std::vector<std::string> names;
    for (const PoolStatus::Loaded& model : pool.status().loaded) names.push_back(model.file.name);
    return names;
  }

  const std::filesystem::path path_ =
      std::filesystem::path(testing::TempDir()) /
      (std::string("trivet-") + testing::UnitTest::GetInstance()->current_test_info()->name() + ".gguf");
};

TEST_F(SharedGpu, TheLeastRecentlyUsedIdleModelGivesUpItsMemory) {
  FaultyDevice roomy(cpu());
  const uint64_t each = fit(Model(tiny_model()), {}, budget_of(roomy), budget_of(cpu())).head().use.total();
  FaultyDevice gpu(cpu(), {.memory = each * 5 / 2});
  ModelPool pool(on(gpu), {});
  for (const char* name : {"a", "b", "a", "c"}) {
    const ModelLease model = ask(pool, name).get();
    EXPECT_EQ(model->plan().stages.size(), 1U);
    EXPECT_EQ(model->plan().head().use.total(), each);
  }
  EXPECT_THAT(loaded(pool), testing::ElementsAre("a", "c"));

  const ModelLease in_use = ask(pool, "a").get();
  ask(pool, "c").get();
  ask(pool, "b").get();
  EXPECT_THAT(loaded(pool), testing::ElementsAre("a", "b"));
}

TEST_F(SharedGpu, AnIdleModelAlsoLeavesIfTheDeviceHasLessMemoryThanItReports) {
  FaultyDevice roomy(cpu());
  const uint64_t each = fit(Model(tiny_model()), {}, budget_of(roomy), budget_of(cpu())).head().use.total();
  FaultyDevice gpu(cpu(), {.real_memory = each * 7 / 4});
  ModelPool pool(on(gpu), {});
  ask(pool, "a").get();
  EXPECT_EQ(ask(pool, "b").get()->plan().head().use.total(), each);
  EXPECT_THAT(loaded(pool), testing::ElementsAre("b"));
}

TEST_F(SharedGpu, ALostDeviceIsReportedUntilAModelLoadsAgain) {
  FaultyDevice gpu(cpu());
  ModelPool pool(on(gpu), {});
  ask(pool, "a").get();
  gpu.faults.lost = true;
  while (!pool.status().failure) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_THROW(ask(pool, "a").get(), Error);
  EXPECT_THAT(pool.status().failure, testing::Optional(testing::HasSubstr("TEST0 was lost")));
  EXPECT_EQ(gpu.tally.device_bytes, 0U);
  gpu.faults.lost = false;
  ask(pool, "a").get();
  EXPECT_EQ(pool.status().failure, std::nullopt);
}

TEST(KeepAliveText, IsSecondsOrADurationWithUnits) {
  using namespace std::chrono_literals;
  EXPECT_EQ(parse_keep_alive("0"), 0s);
  EXPECT_EQ(parse_keep_alive("-0s"), 0s);
  EXPECT_EQ(parse_keep_alive("2.5"), 2500ms);
  EXPECT_EQ(parse_keep_alive("1h30m"), 90min);
  EXPECT_EQ(parse_keep_alive("1.5h"), 90min);
  EXPECT_EQ(parse_keep_alive("250ms"), 250ms);
  for (const char* text : {"-1", "-1m", "1e300", "876600h"})
    EXPECT_EQ(parse_keep_alive(text), kKeepForever) << text;
  for (const char* text : {"", "-", "m", "5 m", "5d", "1h30", "--1", "nan", "true"})
    EXPECT_EQ(parse_keep_alive(text), std::nullopt) << text;
}

}  // namespace
}  // namespace trivet::test
