#include "self_check/checks/attention.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/arithmetic.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {
namespace {

OpLimits limits_for(const AttentionCase& test, int tokens, int sequences) {
  return {.tokens = tokens,
          .sequences = sequences,
          .columns = 1,
          .heads = test.kv_heads * test.group,
          .vocabulary = 1};
}

std::string describe(const AttentionCase& test) {
  return fmt::format(
      "{} KV heads with {} query heads each, size {}, {} keys, {} values, window {}, rotary {} ({}){}{}{}",
      test.kv_heads, test.group, test.head_size, type_info(test.key_type).name,
      type_info(test.value_type).name, test.window, test.rotary,
      test.pairing == Rope::Pairing::Halves ? "halves" : "adjacent", test.sinks.empty() ? "" : ", sinks",
      test.gated ? ", gates" : "", test.is_latent ? ", latent" : "");
}

}  // namespace

AttentionChecker::AttentionChecker(Device& device, Stream& stream, const AttentionCase& test)
    : device_(device),
      stream_(stream),
      test_(test),
      cache_owner_(device, stream, limits_for(test, 1, 1)),
      lengths_(test.sequences, test.first_position),
      q_weight_(random_.gains(test.q_norm ? test.head_size : 0)),
      k_weight_(random_.gains(test.k_norm ? test.head_size : 0)),
      v_weight_(random_.gains(test.v_norm ? value_size() : 0)) {
  if (test_.rotary < 0) test_.rotary = test.head_size;
  for (int i = 0; i < test_.rotary; i += 2) {
    frequencies_.push_back(std::pow(1e4F, -static_cast<float>(i) / static_cast<float>(test_.rotary)));
  }

  // One extra page stays zeroed, and stands for all pages before `first_position`.
  const int first_page = test.first_position / kPageTokens;
  const int end_page = ceil_div(test.first_position + test.capacity, kPageTokens);
  std::vector<int32_t> order(test.sequences * (end_page - first_page) + 1);
  std::iota(order.begin(), order.end(), 0);
  random_.shuffle(order);
  pages_.assign(test.sequences, std::vector<int32_t>(end_page, order.back()));
  size_t next = 0;
  for (std::vector<int32_t>& pages : pages_) {
    for (int i = first_page; i < end_page; ++i) {
      const bool is_reused = test.ring_pages > 0 && i - first_page >= test.ring_pages;
      pages[i] = is_reused ? pages[i - test.ring_pages] : order[next++];
    }
  }
  keys_ = cache_owner_.cache(test.key_type, static_cast<int>(order.size()), test.kv_heads, test.head_size);
  values_ = cache_owner_.cache(test.value_type, static_cast<int>(order.size()), test.kv_heads,
                               test.is_latent ? kMaxHeadSize : test.head_size);
}

HostBatch AttentionChecker::advance(const std::vector<SequenceRun>& runs) {
  HostBatch batch;
  for (const auto& [sequence, tokens] : runs) {
    if (sequence == SequenceRun::kPadding) {
      // Padding gets a live sequence's pages, so that a wrong store would show.
      batch.add_run(HostBatch::kPadding, 1, pages_[0], HostBatch::kPadding);
      continue;
    }
    int& length = lengths_.at(sequence);
    std::vector<int32_t> pages = pages_[sequence];
    if (test_.releases_pages)
      std::fill_n(pages.begin(), std::max(0, length + 1 - test_.window) / kPageTokens, pages_.back().back());
    batch.add_run(length, tokens, pages);
    length += tokens;
    if (length > std::ssize(pages_[sequence]) * kPageTokens) throw Error("the case's capacity is too small");
  }
  if (test_.separate_rope_positions)
    batch.set_rope_positions([](int position) { return position / 3 * 7 + 5; });
  if (test_.bidirectional_span > 0) batch.set_bidirectional_spans(test_.bidirectional_span);
  return batch;
}

AttentionInputs AttentionChecker::draw_inputs(size_t tokens) {
  // Scores then spread by about 2, so that a few positions matter much and all matter a little.
  constexpr float kQueryDeviation = 2;
  const size_t kv_heads = tokens * test_.kv_heads;
  const int query_size = test_.head_size + (test_.gated ? value_size() : 0);
  AttentionInputs inputs{random_.normals(kv_heads * test_.group * query_size, kQueryDeviation),
                         random_.normals(kv_heads * test_.head_size),
                         random_.normals(kv_heads * value_size())};
  if (test_.is_latent)
    inputs.latent_q = random_.normals(tokens * test_.group * value_size(), kQueryDeviation);
  if (edit) edit(inputs);
  return inputs;
}

std::vector<int32_t> AttentionChecker::draw_blocks(const HostBatch& batch) {
  if (test_.chosen_blocks == 0) return {};
  std::vector<int32_t> chosen;
  for (const int position : std::span(batch.placed(Placer{}).positions, batch.tokens())) {
    std::vector<int32_t> blocks((position + 1) / test_.block_size);
    std::iota(blocks.begin(), blocks.end(), 0);
    random_.shuffle(blocks);
    // What fills a short row must never be read.
    blocks.resize(test_.chosen_blocks, INT32_MAX);
    std::ranges::sort(blocks);
    chosen.insert(chosen.end(), blocks.begin(), blocks.end());
  }
  return chosen;
}

AttentionOp AttentionChecker::make_op(const HostBatch& batch, const AttentionInputs& inputs, int window,
                                      const Placer& place) const {
  return {
      .batch = batch.placed(place),
      .heads = test_.kv_heads * test_.group,
      .kv_heads = test_.kv_heads,
      .head_size = test_.head_size,
      .q = const_cast<float*>(place(inputs.q)),  // the reference only reads it
      .k = place(inputs.k),
      .v = place(inputs.v),
      .q_norm = {place(q_weight_), 1e-6F},
      .k_norm = {place(k_weight_), 0.3F},
      .v_norm = {place(v_weight_), 0.1F},
      .rope = {place(frequencies_), test_.rotary, test_.pairing, test_.magnitude},
      .temperature = test_.temperature,
      .scale = 0.9F / std::sqrt(static_cast<float>(test_.head_size + (test_.is_latent ? value_size() : 0))),
      .window = window,
      .keys = keys_,
      .values = values_,
      .sinks = place(test_.sinks),
      .gated = test_.gated,
      .value_size = test_.value_size,
      .sparse = {place(inputs.chosen), test_.chosen_blocks, test_.block_size},
      .latent_q = place(inputs.latent_q)};
}

std::vector<float> AttentionChecker::run_on_device(const HostBatch& batch, const AttentionInputs& inputs,
                                                   int window) {
  OpHarness harness(device_, stream_,
                    limits_for(test_, batch.tokens(), test_.is_exact ? batch.tokens() : batch.sequences()),
                    &step_memory_);
  AttentionOp op = make_op(batch, inputs, window, Placer{&harness});
  op.batch.is_exact = test_.is_exact;
  const DeviceArray<float> out = harness.output(
      std::vector<float>(static_cast<size_t>(batch.tokens()) * op.heads * value_size(), -77.0F));
  op.out = out.data();
  if (test_.is_latent) op.latent_q = harness.overwrite(out, inputs.latent_q).data();
  harness.ops().attention(op);
  std::vector<float> result = harness.download(out);
  cache_owner_.check_guards();
  return result;
}

AttentionChecker::Outcome AttentionChecker::step(const std::vector<SequenceRun>& runs) {
  const HostBatch batch = advance(runs);
  AttentionInputs inputs = draw_inputs(batch.tokens());
  reference_.store(make_op(batch, inputs, test_.window, Placer{}));
  if (test_.shares_cache) {
    run_on_device(batch, inputs, 1);
    inputs = {.q = draw_inputs(batch.tokens()).q};
  }
  inputs.chosen = draw_blocks(batch);
  return {run_on_device(batch, inputs, test_.window),
          reference_.attend(make_op(batch, inputs, test_.window, Placer{}))};
}

void AttentionChecker::check(const std::vector<SequenceRun>& runs) {
  std::string context = describe(test_) + "; a row is a head; runs:";
  for (const auto& [sequence, tokens] : runs) {
    context += sequence == SequenceRun::kPadding ? " padding"
                                                 : fmt::format(" {} after {}", tokens, lengths_.at(sequence));
    context += ',';
  }
  context.pop_back();
  const auto [actual, expected] = step(runs);
  require_match(actual, expected, value_size(), context);
}

void AttentionChecker::extend(int sequence, int tokens) {
  const HostBatch batch = advance({{sequence, tokens}});
  const AttentionInputs inputs = draw_inputs(tokens);
  reference_.store(make_op(batch, inputs, 1, Placer{}));
  run_on_device(batch, inputs, 1);
}

void AttentionChecker::poison_pages() {
  std::vector<SequenceRun> runs;
  for (int i = 0; i < test_.sequences; ++i) runs.push_back({i, round_up(test_.capacity, kPageTokens)});
  const HostBatch batch = advance(runs);
  AttentionInputs inputs = draw_inputs(batch.tokens());
  std::ranges::fill(inputs.k, INFINITY);
  std::ranges::fill(inputs.v, -INFINITY);
  run_on_device(batch, inputs, 1);
  std::ranges::fill(lengths_, test_.first_position);
}

}  // namespace trivet
