#include "self_check/cases.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/arithmetic.h"
#include "self_check/checks/attention.h"
#include "self_check/checks/axis_rope.h"
#include "self_check/checks/compressed/checks.h"
#include "self_check/checks/dilated_conv.h"
#include "self_check/checks/experts.h"
#include "self_check/checks/gated_streams.h"
#include "self_check/checks/hadamard.h"
#include "self_check/checks/head_project.h"
#include "self_check/checks/hyper.h"
#include "self_check/checks/large_matmul.h"
#include "self_check/checks/plain.h"
#include "self_check/checks/projection.h"
#include "self_check/checks/recurrent.h"
#include "self_check/checks/rows.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {
namespace {

/// Longer than the deepest pipeline, which holds 8 slabs of 128 columns, so that every ring buffer wraps.
constexpr int kLongRow = 1536;

/// Checks every epilogue, with rows and columns that fill no tile.
void check_matmul_options(Device& device, Stream& stream, TensorType type, int tokens) {
  const int block = type_info(type).block_weights;
  const int columns = block == 1 ? 133 : round_up(160, block);
  ProjectionChecker checker(device, stream);
  for (const ProjectionCase& test : {
           ProjectionCase{.matrices = {{type, 37}, {type, 7}},
          .columns = columns,
          .tokens = tokens,
          .norm = true,
          .bias = true,
          .first_column = 3,
          .gap = 1},
           ProjectionCase{.matrices = {{type, 33}}, .columns = columns, .tokens = tokens, .accumulate = true},
           ProjectionCase{
               .matrices = {{type, 19}, {type, 19}}, .tokens = tokens, .gated = true, .norm = true},
           ProjectionCase{.matrices = {{type, 5}, {type, 5}},
           .tokens = tokens,
           .gated = true,
           .activation = {.function = Activation::Function::GeluTanh, .limit = 1, .up_offset = 1}},
       }) {
    checker.check(test);
  }
}

void check_decode_matvec(Device& device, Stream& stream, TensorType type) {
  for (const int tokens : {1, 3}) {
    check_matmul_options(device, stream, type, tokens);
    LargeMatmul(type, kLongRow, tokens).check(device, stream, is_gpu(device.info()) ? 95 : 3, 1);
  }
}

void check_prompt_matmul(Device& device, Stream& stream, TensorType type) {
  check_matmul_options(device, stream, type, 19);
  const LargeMatmul matmul(type, kLongRow, 7);
  matmul.check(device, stream, 2, 5);
  if (!is_gpu(device.info())) return;
  // CUDA has kernels for up to 8 and 16 tokens, whose work-groups take several bands of these rows.
  for (const int eights : {1, 2}) {
    check_matmul_options(device, stream, type, 7 * eights);
    matmul.check(device, stream, 95, eights);
  }
  // A kernel splits its columns while tiles are few, as above, and widens its tiles once they overfill the
  // GPU. With 78 to 132 multiprocessors, these sizes give CUDA's tiles of 32, 128 and 256 tokens, unsplit.
  matmul.check(device, stream, 95, 5);
  matmul.check(device, stream, 47, 33);
  matmul.check(device, stream, 95, 33);
}

/// Checks experts with a shared one, biases, a clamp, and choices that lie outside the bank. Then checks
/// ungated ones.
void check_experts(Device& device, Stream& stream, TensorType type, int tokens) {
  const int size = round_up(96, type_info(type).block_weights);
  Random random;
  check_mix(device, stream,
            {.tokens = tokens,
             .width = size,
             .experts = 3,
             .routed = {size, type},
             .absent_before = 1,
             .shared = BankShape{size, type},
             .weighs_shared = true,
             .activation = {.limit = 2},
             .bias = true,
             .accumulate = true},
            random);
  check_mix(device, stream,
            {.tokens = tokens,
             .width = size,
             .experts = 2,
             .routed = {.hidden = size, .gate = type, .is_gated = false},
             .activation = {Activation::Function::SquaredRelu}},
            random);
}

void check_routing(Device& device, Stream& stream, Routing::Score score) {
  Random random;
  for (const int tokens : {1, 19}) {
    check_route(device, stream,
                {.tokens = tokens,
                 .experts = 300,
                 .chosen = 8,
                 .routing = {score},
                 .norm = true,
                 .bias = true,
                 .choice_bias = score != Routing::Score::Softmax,
                 .shared_gate = true,
                 .router_norm = score == Routing::Score::Sigmoid,
                 .expert_scales = score == Routing::Score::Sigmoid},
                random);
  }
}

/// The cases with a window have sinks and gates too.
AttentionCase two_sequences(const HeadShape& head, int window) {
  return {.head_size = head.size,
          .key_type = head.key_type,
          .value_type = head.value_type,
          .window = window,
          .sinks = window > 0 ? std::vector<float>{1, -2, 3, 0} : std::vector<float>{},
          .gated = window > 0,
          .sequences = 2,
          .capacity = 128};
}

/// The options of AttentionOp that a plain causal model does not use.
AttentionCase with_rare_options(const HeadShape& head) {
  AttentionCase test = two_sequences(head, 0);
  test.value_size = round_up(head.size / 2, 2);
  test.v_norm = true;
  test.temperature = {0.1F, 3};
  test.separate_rope_positions = true;
  test.bidirectional_span = 21;
  test.shares_cache = true;
  return test;
}

/// The variants for prompts do all of latent attention, so this has decode too.
void check_latent_attention(Device& device, Stream& stream, const HeadShape& head) {
  const int depth = is_gpu(device.info()) ? 1000 : 70;
  AttentionChecker checker(device, stream,
                           {.kv_heads = 1,
                            .group = 5,
                            .head_size = head.size,
                            .value_size = kMaxHeadSize,
                            .value_type = head.value_type,
                            .pairing = Rope::Pairing::Adjacent,
                            .v_norm = true,
                            .sequences = 2,
                            .capacity = depth + 4,
                            .is_latent = true});
  checker.extend(0, depth);
  checker.check({{1, 35}, {0, 2}});
  checker.check({{0, 1}});
  checker.check({{1, 1}, {SequenceRun::kPadding}, {0, 1}});
}

void check_prompt_attention(Device& device, Stream& stream, const HeadShape& head) {
  if (head.is_latent) return check_latent_attention(device, stream, head);
  for (const int window : {0, 9}) {
    AttentionChecker checker(device, stream, two_sequences(head, window));
    checker.poison_pages();
    checker.check({{0, 67}});
    checker.check({{1, 3}, {0, 31}});
  }
  AttentionChecker(device, stream, with_rare_options(head)).check({{0, 45}});
}

void check_decode_attention(Device& device, Stream& stream, const HeadShape& head) {
  if (head.is_latent) return check_latent_attention(device, stream, head);
  for (const int window : {0, 9}) {
    AttentionChecker checker(device, stream, two_sequences(head, window));
    checker.extend(0, 70);
    checker.check({{0, 1}});
    checker.check({{1, 1}, {SequenceRun::kPadding}, {0, 1}});
    checker.check({{1, 2}, {0, 3}});
  }
  AttentionChecker rare(device, stream, with_rare_options(head));
  for (const int tokens : {3, 1}) rare.check({{0, tokens}});
  // A long sequence is split among work-groups, which must see each other's writes, and leave their counter
  // ready for the next step.
  const int depth = is_gpu(device.info()) ? 1000 : 140;
  AttentionCase deep = two_sequences(head, 0);
  deep.capacity = 1024;
  AttentionChecker checker(device, stream, deep);
  checker.extend(0, depth);
  for (int step = 0; step < 2; ++step) checker.check({{0, 1}});
}

void check_compressed_window(Device& device, Stream& stream, int tokens) {
  check_compressed_attention(device, stream, {.heads = 3, .size = kMaxEntrySize, .rotated = 4, .window = 40},
                             {{tokens}});
}

/// The other ops of compressed attention. The last step has `tokens` tokens.
void check_compressed_blocks(Device& device, Stream& stream, int tokens) {
  const RunSchedule schedule{{15}, {tokens}};
  check_compressor(device, stream, {.size = 512, .ratio = 4, .series = 2, .rotated = 64}, schedule);
  check_indexer(device, stream, {.heads = 64, .size = 128, .rotated = 64, .count = 2, .score_rows = 16},
                schedule);
  check_grouped_project(device, stream, {.groups = 3, .rows = 33, .columns = 256, .tokens = tokens});
}

/// The indexer for few heads, and attention to chosen blocks. The last step has `tokens` tokens, or 9 at
/// most.
void check_sparse_attention(Device& device, Stream& stream, int tokens) {
  const int last = std::min(tokens, 9);
  check_indexer(device, stream,
                {.heads = 4, .size = 128, .rotated = 64, .count = 2, .score_rows = 16, .weighs_heads = false},
                {{15}, {last}});
  AttentionChecker checker(
      device, stream,
      {.kv_heads = 1, .head_size = SparseBlocks::kMaxHeadSize, .gated = true, .chosen_blocks = 2});
  checker.extend(0, 33);
  checker.check({{0, last}});
}

/// The ops of Qwen4's residual streams and of its n-gram layer.
void check_gated_residual(Device& device, Stream& stream, int tokens) {
  check_gated_streams(device, stream, {tokens, 4, 300});
  check_dilated_conv(device, stream, {}, {{5}, {tokens}});
}

void check_embedding(Device& device, Stream& stream, TensorType type) {
  Random random;
  check_embed(device, stream, random.matrix(type, 45, 768), 64, {63, 64, 0, 108, 109, 90}, random);
}

void check_gathering(Device& device, Stream& stream) {
  Random random;
  check_gather(device, stream, {40, 0, 7, 7, 19}, 577, random);
}

void check_norms(Device& device, Stream& stream) {
  // The second row length exceeds what a work-group holds in registers.
  check_norm(device, stream,
             {.rows = 3, .columns = 1153, .weight = true, .accumulate = true, .out_scale = true});
  check_norm(device, stream,
             {.kind = NormOp::Kind::Layer, .rows = 2, .columns = 7001, .bias = true, .in_place = true});
}

void check_axis_ropes(Device& device, Stream& stream) {
  check_axis_rope(device, stream,
                  {.tokens = 3, .heads = 5, .head_size = 72, .rotated = 48, .gap = 2, .norm = true});
}

void check_input_rotation(Device& device, Stream& stream) {
  check_hadamard(device, stream, {.rows = 2, .columns = 2048, .block = 1024, .signs = true, .norm = true});
  check_hadamard(device, stream, {.columns = 640, .signs = true, .inverse = true, .in_place = true});
}

void check_activations(Device& device, Stream& stream) {
  using enum Activation::Function;
  for (const auto function : {Identity, Silu, GeluTanh, Gelu, Sigmoid, Tanh, SquaredRelu}) {
    check_pointwise(device, stream,
                    {.rows = 2,
                     .columns = 1100,
                     .input_scale = 2,
                     .activation = {function},
                     .scale = 3,
                     .times = true,
                     .gap = 1});
  }
}

void check_selection(Device& device, Stream& stream) {
  constexpr int kVocabulary = 50257;
  const std::vector<float> logits = Random().normals(size_t{2} * kVocabulary, 5);
  for (const int count : {1, 40}) check_top_candidates(device, stream, logits, kVocabulary, count);
}

std::string name_of(TensorType type) { return std::string(type_info(type).name); }

std::string name_of(const HeadShape& head) {
  if (head.is_latent) return "latent " + name_of(head.value_type);
  return fmt::format("head {} {}/{}", head.size, name_of(head.key_type), name_of(head.value_type));
}

std::string name_of(Routing::Score score) {
  if (score == Routing::Score::Sigmoid) return "sigmoid";
  return score == Routing::Score::Softmax ? "softmax" : "softplus";
}

template <class Shape>
std::vector<KernelCase> one_for_each(const std::vector<Shape>& shapes, auto check) {
  std::vector<KernelCase> cases;
  for (const Shape& shape : shapes) {
    cases.push_back({name_of(shape), [=](Device& device, Stream& stream) { check(device, stream, shape); }});
  }
  return cases;
}

std::vector<KernelCase> decode_and_prompt(void (*check)(Device&, Stream&, int tokens)) {
  // Longer than one chunk of the delta rule.
  constexpr int kPrompt = 70;
  return {{"decode", [=](Device& device, Stream& stream) { check(device, stream, 1); }},
          {"prompt", [=](Device& device, Stream& stream) { check(device, stream, kPrompt); }}};
}

std::vector<KernelCase> state_update_cases(const KernelNeeds& needs) {
  std::vector<KernelCase> cases;
  if (needs.recurrent) cases = decode_and_prompt(check_delta_rule);
  if (!needs.mamba) return cases;
  for (const KernelCase& test : decode_and_prompt(check_mamba))
    cases.push_back({"Mamba-2 " + test.name, test.run});
  return cases;
}

std::vector<KernelCase> hyper_cases() {
  std::vector<KernelCase> cases = decode_and_prompt([](Device& device, Stream& stream, int tokens) {
    check_hyper_connection(device, stream, {tokens, 4, 512});
  });
  // Large enough for Hopper's cluster kernel.
  cases.push_back({"BF16 batch", [](Device& device, Stream& stream) {
                     const int tokens = is_gpu(device.info()) ? 165 : 9;
                     check_hyper_connection(device, stream, {tokens, 4, 1024, TensorType::BF16});
                   }});
  return cases;
}

}  // namespace

std::vector<KernelCase> cases_for(KernelRole role, const KernelNeeds& needs) {
  if (role == KernelRole::PromptAttention) return one_for_each(needs.heads, check_prompt_attention);
  if (role == KernelRole::DecodeAttention) return one_for_each(needs.heads, check_decode_attention);
  using Cases = std::vector<KernelCase>;
  if (role == KernelRole::DeltaRule) return state_update_cases(needs);
  if (role == KernelRole::HyperConnections) return needs.hyper ? hyper_cases() : Cases{};
  const bool decodes = role == KernelRole::DecodeMatvec;
  std::vector<KernelCase> cases =
      one_for_each(needs.formats, decodes ? check_decode_matvec : check_prompt_matmul);
  for (const TensorType type : needs.formats) {
    if (std::ranges::none_of(needs.heads, &HeadShape::is_latent)) break;
    cases.push_back({name_of(type) + " by head", [=](Device& device, Stream& stream) {
                       check_head_project(device, stream, {type, decodes ? 2 : 19});
                     }});
  }
  for (const TensorType type : needs.expert_formats) {
    cases.push_back({name_of(type) + " experts", [=](Device& device, Stream& stream) {
                       check_experts(device, stream, type, decodes ? 2 : 19);
                     }});
  }
  return cases;
}

std::vector<KernelSuite> all_suites(const KernelNeeds& needs) {
  std::vector<KernelSuite> suites{{"embedding", {}, one_for_each(needs.formats, check_embedding)}};
  const auto add_role = [&](KernelRole role) {
    suites.push_back({std::string(role_name(role)), role, cases_for(role, needs)});
  };
  for (const KernelRole role : kTunedRoles) add_role(role);
  suites.push_back({"gather", {}, {{"F32", check_gathering}}});
  suites.push_back({"norm", {}, {{"F32", check_norms}}});
  suites.push_back({"pointwise", {}, {{"F32", check_activations}}});
  suites.push_back({"RoPE by axes", {}, {{"F32", check_axis_ropes}}});
  suites.push_back({"Hadamard transform", {}, {{"F32", check_input_rotation}}});
  suites.push_back({"top candidates", {}, {{"F32", check_selection}}});
  if (!needs.expert_formats.empty()) {
    const std::vector scores{Routing::Score::Softmax, Routing::Score::SqrtSoftplus, Routing::Score::Sigmoid};
    suites.push_back({"routing", {}, one_for_each(scores, check_routing)});
  }
  if (needs.recurrent || needs.mamba) {
    suites.push_back({"convolution", {}, decode_and_prompt(check_convolution)});
    add_role(KernelRole::DeltaRule);
  }
  if (needs.hyper) {
    add_role(KernelRole::HyperConnections);
    suites.push_back({"gated streams", {}, decode_and_prompt(check_gated_residual)});
  }
  if (needs.compressed) {
    suites.push_back({"compressed attention", {}, decode_and_prompt(check_compressed_window)});
    suites.push_back({"compressed blocks", {}, decode_and_prompt(check_compressed_blocks)});
    suites.push_back({"sparse attention", {}, decode_and_prompt(check_sparse_attention)});
  }
  return suites;
}

std::unique_ptr<Stream> stream_with(Device& device, std::string_view kernel) {
  std::vector<std::string> variants;
  if (kernel != kPortable) variants.emplace_back(kernel);
  return device.create_stream({.variants = variants});
}

std::optional<Fault> find_fault(Device& device, std::string_view kernel, const KernelCase& test) {
  try {
    test.run(device, *stream_with(device, kernel));
    return std::nullopt;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const WrongResult& error) {
    return Fault{true, fmt::format("gives wrong results for {}: {}", test.name, error.what())};
  } catch (const std::exception& error) {
    // A compiler's log can run to hundreds of lines.
    constexpr size_t kMaxLength = 400;
    std::string reason = std::string(error.what()).substr(0, kMaxLength);
    std::ranges::replace(reason, '\n', ' ');
    return Fault{false, fmt::format("does not run for {}: {}", test.name, reason)};
  }
}

}  // namespace trivet
