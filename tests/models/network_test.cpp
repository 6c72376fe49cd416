// The engine runs whatever blocks an architecture gives it. These networks are in no registry.
#include <algorithm>
#include <numeric>

#include "files/views/tensor_views.h"
#include "fixtures/evaluation.h"
#include "fixtures/tiny_model.h"
#include "models/blocks/decoder.h"
#include "models/blocks/feed_forward.h"
#include "models/blocks/residual.h"
#include "models/blocks/self_attention.h"
#include "support/compare.h"

namespace trivet::test {
namespace {

using AttentionSpecs = std::vector<AttentionSpec>;

/// Llama's network, with a change to its attention.
template <void (*change)(AttentionSpecs&)>
Network with_attention(const ModelSource& source) {
  AttentionSpecs attention = read_attention(source);
  change(attention);
  const auto widths = source.widths("feed_forward_length");
  return decoder(source.sizes, [=](const WeightReader& weights) {
    return Blocks{residual(SelfAttention(weights, attention[weights.layer()])),
                  residual(FeedForward(weights, {widths[weights.layer()]}))};
  });
}

void leave_as_it_is(AttentionSpecs& /*layers*/) {}

ModelFile without(ModelFile file, std::initializer_list<const char*> name_parts) {
  for (const char* part : name_parts) file.take_all(part);
  return file;
}

/// Adds a copy of a matrix under another name.
void copy_matrix(ModelFile& file, const std::string& from, const std::string& to) {
  Tensor copy = file.tensor(from + ".weight");
  copy.name = to + ".weight";
  file.take_all(copy.name);
  file.tensors.push_back(copy);
}

void fill_rows(ModelFile& file, const std::string& name,
               const std::function<float(int row, float weight)>& value) {
  const std::vector<int64_t> shape = file.tensor(name).shape;
  std::vector<float> weights = file.tensor(name).to_floats();
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = value(static_cast<int>(i / shape[0]), weights[i]);
  set_vector(file, name, weights);
  file.tensors.back().shape = shape;
}

std::vector<float> outputs_of(Engine& engine, std::vector<TokenRun> runs) {
  std::vector<Sequence> sequences;
  sequences.reserve(runs.size());
  for (TokenRun& run : runs) {
    run.sequence = &sequences.emplace_back(engine.start_sequence());
    run.predictions = static_cast<int>(run.tokens.size());
  }
  std::vector<float> rows;
  engine.evaluate(runs, kAllLogits, [&](const Prediction& prediction) {
    rows.insert(rows.end(), prediction.logits.begin(), prediction.logits.end());
  });
  return rows;
}

std::vector<float> on_cpu(const Model& model, std::span<const Token> tokens,
                          const EngineOptions& options = {}, size_t devices = 1) {
  Engine engine(model, {std::vector<Device*>(devices, &cpu()), &cpu()}, options);
  return logits_of(engine, tokens);
}

class Networks : public testing::Test {
 protected:
  const std::vector<Token> tokens_ = random_tokens(40);
};

TEST_F(Networks, ALayerMayHaveAnyNumberOfBlocks) {
  // The first layer has three blocks, the second one, and the last none.
  const auto uneven = [](const ModelSource& source) {
    const AttentionSpecs attention = read_attention(source);
    const int width = source.widths("feed_forward_length").front();
    return decoder(source.sizes, [=](const WeightReader& weights) {
      if (weights.layer() == 2) return Blocks{};
      const BlockPtr feed_forward = residual(FeedForward(weights, {width}));
      if (weights.layer() == 1) return Blocks{feed_forward};
      return Blocks{residual(SelfAttention(weights, attention[0])), feed_forward, feed_forward};
    });
  };
  const Model model(without(tiny_model(), {"blk.1.attn", "blk.2."}), {"llama", uneven});

  // The same in the usual shape, where attention with a zero output matrix adds nothing.
  ModelFile padded = tiny_model();
  for (const std::string name : {"ffn_norm", "ffn_gate", "ffn_up", "ffn_down"}) {
    copy_matrix(padded, "blk.1." + name, "blk.2." + name);
    copy_matrix(padded, "blk.0." + name, "blk.1." + name);
  }
  for (const char* name : {"blk.1.attn_output.weight", "blk.2.attn_output.weight"})
    fill_rows(padded, name, [](int, float) { return 0.0F; });
  const std::vector<float> expected =
      on_cpu(Model(padded, {"llama", with_attention<leave_as_it_is>}), tokens_);

  EXPECT_LT(relative_error(on_cpu(model, tokens_), expected), kFloatError);
  for (const SplitMode split : {SplitMode::Layer, SplitMode::Row})
    EXPECT_LT(relative_error(on_cpu(model, tokens_, {.split = split}, 3), expected), kFloatError);
}

void share_first_cache(AttentionSpecs& layers) {
  layers[1].cache = layers[0].cache;
  layers[1].fills_cache = false;
}

TEST_F(Networks, ALayerMayReadTheCacheOfAnother) {
  // The first layer adds nothing, so with its weights the second would compute the same keys and values.
  ModelFile file = tiny_model({.layers = 2});
  for (const char* name : {"blk.0.attn_output.weight", "blk.0.ffn_down.weight"})
    fill_rows(file, name, [](int, float) { return 0.0F; });
  for (const std::string name : {"attn_norm", "attn_k", "attn_v"})
    copy_matrix(file, "blk.0." + name, "blk.1." + name);
  const Model own(file, {"llama", with_attention<leave_as_it_is>});
  const Model sharing(without(file, {"blk.1.attn_k", "blk.1.attn_v"}),
                      {"llama", with_attention<share_first_cache>});

  EXPECT_LT(relative_error(on_cpu(sharing, tokens_), on_cpu(own, tokens_)), kFloatError);
  EXPECT_LT(relative_error(on_cpu(sharing, tokens_, {.split = SplitMode::Row}, 2), on_cpu(own, tokens_)),
            kFloatError);
  EXPECT_EQ(2 * Engine(sharing, cpu(), cpu(), {}).plan().sum(&MemoryUse::paged),
            Engine(own, cpu(), cpu(), {}).plan().sum(&MemoryUse::paged));
  // A layer split keeps the two on one device.
  EXPECT_TRUE(same_bits(on_cpu(sharing, tokens_, {.split = SplitMode::Layer}, 2), on_cpu(sharing, tokens_)));
}

void halve_values(AttentionSpecs& layers) { layers[0].value_size /= 2; }

TEST_F(Networks, ValuesMayBeSmallerThanKeys) {
  // With one head, dropping the second half of the values is the same as making them zero.
  ModelFile zeroed = tiny_model({.layers = 1, .heads = 1, .kv_heads = 1});
  ModelFile halved = zeroed;
  fill_rows(zeroed, "blk.0.attn_v.weight", [](int row, float weight) { return row < 16 ? weight : 0; });
  for (Tensor& tensor : halved.tensors) {
    if (tensor.name_has("attn_v")) tensor = pick_rows(tensor, {64, 16}, std::identity());
    if (tensor.name_has("attn_output")) tensor = pick_columns(tensor, 16, std::identity());
  }
  EXPECT_LT(relative_error(on_cpu(Model(halved, {"llama", with_attention<halve_values>}), tokens_),
                           on_cpu(Model(zeroed, {"llama", with_attention<leave_as_it_is>}), tokens_)),
            kFloatError);
}

void let_runs_see_ahead(AttentionSpecs& layers) { layers[0].mask = AttentionSpec::Mask::BidirectionalRuns; }

TEST_F(Networks, ABidirectionalRunDependsOnRopePositionsAndNotOnItsOrder) {
  const Model model(tiny_model({.layers = 1}), {"llama", with_attention<let_runs_see_ahead>});
  Engine engine(model, cpu(), cpu(), {.micro_batch = 50, .sequences = 2});
  const std::vector<Token> reversed(tokens_.rbegin(), tokens_.rend());
  std::vector<int32_t> falling(tokens_.size());
  std::iota(falling.rbegin(), falling.rend(), 0);
  // The second run does not fit in the rest of the first one's step, and must not be cut.
  const std::vector<float> logits =
      outputs_of(engine, {{.tokens = tokens_, .is_bidirectional = true},
                          {.tokens = reversed, .rope_positions = falling, .is_bidirectional = true}});
  const auto row = [&](size_t index) { return std::span(logits).subspan(index * 301, 301); };
  for (size_t i = 0; i < tokens_.size(); ++i)
    EXPECT_LT(relative_error(row(i), row(79 - i)), kFloatError) << i;

  const std::vector<Token> long_run = random_tokens(51);
  EXPECT_THAT([&] { outputs_of(engine, {{.tokens = long_run, .is_bidirectional = true}}); },
              fails_with("51 tokens", "-ub"));
}

TEST_F(Networks, ACausalMaskIgnoresBidirectionalRuns) {
  Engine engine(Model(tiny_model()), cpu(), cpu(), {});
  EXPECT_TRUE(same_bits(outputs_of(engine, {{.tokens = tokens_, .is_bidirectional = true}}),
                        outputs_of(engine, {{.tokens = tokens_}})));
}

TEST_F(Networks, InputRowsTakeThePlaceOfEmbeddings) {
  const std::vector<Token> placeholders(tokens_.size(), 0);
  for (const auto& [architecture, split] :
       {std::pair{"llama", SplitMode::Layer}, {"llama", SplitMode::Row}, {"deepseek4", SplitMode::Layer}}) {
    const Model model(tiny_model({.architecture = architecture, .kv_heads = 1}));
    const std::vector<float> table = model.file().tensor(kEmbeddingTensor).to_floats();
    std::vector<float> rows;
    for (const ptrdiff_t token : tokens_)
      std::copy_n(table.begin() + token * 64, 64, std::back_inserter(rows));

    // Each run ends with a step of one token.
    Engine engine(model, {{&cpu(), &cpu()}, &cpu()},
                  {.micro_batch = 13, .sequences = 2, .takes_input_rows = true, .split = split});
    const std::vector<float> logits =
        outputs_of(engine, {{.tokens = tokens_}, {.tokens = placeholders, .input_rows = rows}});
    const size_t half = logits.size() / 2;
    EXPECT_LT(relative_error(std::span(logits).subspan(half), std::span(logits).first(half)), kFloatError)
        << architecture;
  }
}

}  // namespace
}  // namespace trivet::test
