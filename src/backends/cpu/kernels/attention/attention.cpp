// Shares out attention among the threads: prompts by blocks of queries, and decoding by ranges of positions.
#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/cpu/kernels.h"
#include "backends/cpu/kernels/attention/prepare_heads.h"
#include "backends/cpu/kernels/attention/query_block.h"
#include "backends/cpu/simd/math.h"
#include "base/arithmetic.h"

namespace trivet::cpu {
namespace {

constexpr int kMaxParts = 16;
constexpr int kMinPartPositions = 4 * kPageTokens;

/// One query's attention over one part of its positions.
struct alignas(64) Partial {
  std::array<float, kMaxHeadSize> out;
  SoftmaxState state;
};

Positions visible_to(const AttentionOp& op, int token) {
  const int position = op.batch.positions[token];
  if (position < 0) return {};
  return {op.first_visible(position), op.batch.last_visible_to(token) + 1};
}

/// Cuts a token's positions into parts at page boundaries. The cut does not depend on the thread count or the
/// batch, so neither does the result.
class Parts {
 public:
  explicit Parts(Positions all)
      : all_(all),
        origin_(all.begin / kPageTokens * kPageTokens),
        length_(round_up(std::max(ceil_div(all.end - origin_, kMaxParts), 1), kMinPartPositions)) {}

  int size() const { return ceil_div(all_.end - origin_, length_); }
  bool is_cut_like(const Parts& other) const { return origin_ == other.origin_ && length_ == other.length_; }

  Positions operator[](int part) const {
    return {std::max(all_.begin, origin_ + part * length_),
            std::min(all_.end, origin_ + (part + 1) * length_)};
  }

 private:
  Positions all_;
  int origin_;
  int length_;
};

/// The queries of some tokens of one sequence that read one KV head.
struct Queries {
  int first_token;
  int tokens;
  int kv_head;
};

/// Attends over `visible(token)`, and calls `finish(block, index in the block, token * heads + head)`.
template <class Visible, class Finish>
void attend(const AttentionOp& op, const Queries& queries, const Visible& visible, const Finish& finish) {
  const int group = op.heads / op.kv_heads;
  const auto token_of = [&](int query) { return queries.first_token + query / group; };
  const auto head_of = [&](int query) -> ptrdiff_t {
    return token_of(query) * op.heads + queries.kv_head * group + query % group;
  };
  const int count = queries.tokens * group;
  for (int first = 0; first < count; first += QueryBlock::kMaxQueries) {
    QueryBlock block(op, op.batch.sequence_of[queries.first_token], queries.kv_head);
    for (int query = first; query < std::min(count, first + QueryBlock::kMaxQueries); ++query) {
      block.add(query_at(op, head_of(query)), token_of(query), visible(token_of(query)));
      if (op.is_latent()) block.set_latent_query(op.latent_q + head_of(query) * op.value_size);
    }
    block.attend();
    for (int i = 0; i < block.size(); ++i) finish(block, i, head_of(first + i));
  }
}

/// Scales a head's result down by its sink's share of the softmax, and applies its gate. `state` covers all
/// of the head's positions.
void apply_sink_and_gate(const AttentionOp& op, ptrdiff_t head, const SoftmaxState& state) {
  if (op.sinks == nullptr && !op.gated) return;
  const float sink = op.sinks != nullptr ? std::exp(op.sinks[head % op.heads] - state.largest) : 0;
  const float kept = state.total / (state.total + sink);
  float* out = op.out + head * op.value_head_size();
  for (int i = 0; i < op.value_head_size(); i += kLanes) {
    const int rest = op.value_head_size() - i;
    Floats values = load_up_to(rest, out + i) * kept;
    if (op.gated) values *= sigmoid(load_up_to(rest, query_at(op, head) + op.head_size + i));
    store_up_to(rest, values, out + i);
  }
}

void attend_prompts(const AttentionOp& op, ThreadPool& pool) {
  const int block_tokens = std::max(1, QueryBlock::kMaxQueries / (op.heads / op.kv_heads));
  const int blocks = ceil_div(op.batch.tokens, block_tokens);
  pool.parallel_for(blocks * op.kv_heads, [&](int item) {
    // Late tokens see the most positions, and go first so that the last items are short.
    int token = (blocks - 1 - item % blocks) * block_tokens;
    const int end = std::min(token + block_tokens, op.batch.tokens);
    while (token < end) {
      const int run_end = std::min(end, op.batch.run_starts[op.batch.sequence_of[token] + 1]);
      attend(
          op, {token, run_end - token, item / blocks}, [&](int own) { return visible_to(op, own); },
          [&](const QueryBlock& block, int i, ptrdiff_t head) {
            block.write(i, op.out + head * op.value_head_size());
            apply_sink_and_gate(op, head, block.state(i));
          });
      token = run_end;
    }
  });
}

/// Combines the parts' results into `out`. With no parts, as for padding, the result is zero.
SoftmaxState merge(const Partial* partials, int parts, int head_size, float* out) {
  std::array<float, kMaxParts> shares{};
  float largest = std::numeric_limits<float>::lowest();
  for (int part = 0; part < parts; ++part) largest = std::max(largest, partials[part].state.largest);
  float total = 0;
  for (int part = 0; part < parts; ++part) {
    const SoftmaxState& state = partials[part].state;
    shares[part] = state.total * exp_of_negative(splat(state.largest - largest))[0];
    total += shares[part];
  }
  for (int part = 0; part < parts; ++part) shares[part] /= total;
  for (int i = 0; i < head_size; i += kLanes) {
    Floats sum{};
    for (int part = 0; part < parts; ++part) {
      sum = multiply_add(load_up_to(head_size - i, &partials[part].out[i]), splat(shares[part]), sum);
    }
    store_up_to(head_size - i, sum, out + i);
  }
  return {largest, total};
}

/// Whether a token reads a part together with the token before it, so that the cache is decoded once for
/// both.
bool joins_previous(const AttentionOp& op, int token, int part) {
  if (token == 0 || token == op.batch.tokens ||
      op.batch.sequence_of[token] != op.batch.sequence_of[token - 1])
    return false;
  const Parts previous(visible_to(op, token - 1));
  return part < previous.size() && previous.is_cut_like(Parts(visible_to(op, token)));
}

void attend_in_parts(const AttentionOp& op, ThreadPool& pool, Partial* partials) {
  int most_parts = 0;
  for (int token = 0; token < op.batch.tokens; ++token) {
    most_parts = std::max(most_parts, Parts(visible_to(op, token)).size());
  }
  pool.parallel_for(op.batch.tokens * most_parts * op.kv_heads, [&](int item) {
    const int token = item / op.kv_heads / most_parts;
    const int part = item / op.kv_heads % most_parts;
    if (part >= Parts(visible_to(op, token)).size() || joins_previous(op, token, part)) return;
    int tokens = 1;
    while (joins_previous(op, token + tokens, part)) ++tokens;
    attend(
        op, {token, tokens, item % op.kv_heads}, [&](int own) { return Parts(visible_to(op, own))[part]; },
        [&](const QueryBlock& block, int i, ptrdiff_t head) {
          Partial& partial = partials[head * kMaxParts + part];
          partial.state = block.state(i);
          block.write(i, partial.out.data());
        });
  });

  const int group = op.heads / op.kv_heads;
  pool.parallel_for(op.batch.tokens * op.kv_heads, [&](int item) {
    const int parts = Parts(visible_to(op, item / op.kv_heads)).size();
    for (ptrdiff_t head = ptrdiff_t{item} * group; head < ptrdiff_t{item + 1} * group; ++head) {
      const SoftmaxState state = merge(partials + head * kMaxParts, parts, op.value_head_size(),
                                       op.out + head * op.value_head_size());
      if (parts > 0) apply_sink_and_gate(op, head, state);
    }
  });
}

}  // namespace

size_t attention_workspace_bytes(const OpLimits& limits) {
  return std::max(prepare_workspace_bytes(limits),
                  sizeof(Partial) * kMaxParts * limits.heads * limits.sequences);
}

void attention(const AttentionOp& op, ThreadPool& pool, std::byte* workspace) {
  prepare_heads(op, pool, workspace);
  if (op.batch.longest_run > 1 && !op.batch.is_exact) {
    attend_prompts(op, pool);
  } else {
    attend_in_parts(op, pool, reinterpret_cast<Partial*>(workspace));
  }
}

}  // namespace trivet::cpu
