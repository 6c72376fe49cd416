// How MixtureOfExperts places its tensors. tests/ops has its arithmetic.
#include "fixtures/evaluation.h"
#include "fixtures/faulty_device.h"
#include "fixtures/tiny_model.h"
#include "self_check/harness/random.h"
#include "support/compare.h"

namespace trivet::test {
namespace {

/// One layer. Neither size fills whole groups of rows.
ModelFile tiny_mixture(int64_t experts, int64_t chosen = 3, int64_t width = 72, int64_t hidden = 100) {
  ModelFile file = tiny_model({.architecture = "qwen3moe", .layers = 1, .width = static_cast<int>(width)});
  file.metadata.set("qwen3moe.expert_count", experts);
  file.metadata.set("qwen3moe.expert_used_count", chosen);
  file.metadata.set("qwen3moe.expert_feed_forward_length", hidden);
  std::erase_if(file.tensors, [](const Tensor& tensor) { return tensor.name.starts_with("blk.0.ffn_"); });
  Random random;
  const auto add = [&](const std::string& name, const std::vector<int64_t>& shape, float deviation) {
    size_t count = 1;
    for (const int64_t extent : shape) count *= extent;
    set_vector(file, "blk.0." + name + ".weight", random.normals(count, deviation));
    file.tensors.back().shape = shape;
  };
  for (const char* name : {"attn_q_norm", "attn_k_norm"}) add(name, {ModelShape{}.head_size}, 1);
  add("ffn_norm", {width}, 1);
  add("ffn_gate_inp", {width, experts}, 0.1F);
  add("ffn_gate_up_exps", {width, 2 * hidden, experts}, 0.1F);
  add("ffn_down_exps", {hidden, width, experts}, 0.3F);
  return file;
}

TEST(Mixture, ExpertsAboveTheAllocationCapGoIntoSeveralBanks) {
  const Model model(tiny_mixture(70));
  const std::vector<Token> tokens = random_tokens(30);
  const EngineOptions options{.micro_batch = 8};
  FaultyDevice uncapped(cpu());
  Engine whole(model, uncapped, cpu(), options);

  const uint64_t cap = whole.plan().stages[0].use.largest_scratch_buffer;
  ASSERT_LT(cap, sizeof(float) * 70 * 72 * 100) << "no tensor would be sliced";
  FaultyDevice capped(cpu(), {.max_allocation = cap});
  Engine sliced(model, capped, cpu(), options);
  EXPECT_EQ(sliced.plan().stages[0].budget.name, "TEST0");
  // The CPU adds experts in the order of their ids, whichever bank they are in.
  EXPECT_TRUE(same_bits(logits_of(sliced, tokens), logits_of(whole, tokens)));
}

TEST(Mixture, RefusesCountsThatTheKernelsCannotServe) {
  const auto load = [](int64_t experts, int64_t chosen) {
    return [=] { const Model model(tiny_mixture(experts, chosen, 8, 8)); };
  };
  EXPECT_THAT(load(513, 2), fails_with("expert_count is 513", "from 1 to 512"));
  EXPECT_THAT(load(30, 25), fails_with("expert_used_count is 25", "from 1 to 24"));
  EXPECT_THAT(load(4, 5), fails_with("expert_used_count is 5", "from 1 to 4"));
}

}  // namespace
}  // namespace trivet::test
