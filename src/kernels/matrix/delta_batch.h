// The part of the chunked delta rule that does not depend on the state.
//
// Within a chunk, let reach[i] be the cumulative decay (the product of the gammas) up to token i, and
// fade[i][j] that of those after j up to i. With S the state before the chunk, and delta[i] what token i adds
// along its key:
//
//     delta[i] = beta[i] (v[i] - reach[i] S k[i] - sum over j < i of fade[i][j] (k[i] . k[j]) delta[j])
//     out[i]   = reach[i] S q[i] + sum over j <= i of fade[i][j] (q[i] . k[j]) delta[j]
//     S'       = reach[last] S + sum over j of fade[last][j] delta[j] k[j]^T
//
// A chunk is one tile of 16 tokens, and the first line is a triangular system of that size. In Mamba-2
// that line is only delta[i] = beta[i] v[i].
#pragma once

#include "kernels/matrix/local_matrix.h"
#include "kernels/recurrent/delta_gates.h"

namespace trivet::kernels {

/// Four chunks of one value head, in local memory. A whole work-group of kThreads prepares them.
template <Thread T, class U, int kThreads, StateUpdate kUpdate>
struct DeltaBatch {
  static constexpr int kTokens = 64;
  static constexpr int kKeys = 128;
  static constexpr bool kSolves = kUpdate == StateUpdate::Delta;

  using PerToken = std::array<float, kTokens>;

  /// Queries have length 1. They and the keys are zero past the sequence's end.
  LocalMatrix<U, kTokens, kKeys> queries;
  LocalMatrix<U, kTokens, kKeys> keys;
  /// One tile for each chunk. `solve` gives the deltas from v - reach S k, and `attend` is fade (q . k).
  LocalMatrix<U, kTokens, kTileSide> solve;
  LocalMatrix<U, kTokens, kTileSide> attend;
  PerToken reach;
  PerToken to_end;  ///< fade[last]
  PerToken query_scale;
  PerToken beta;

  /// Prepares the tokens from `first`. Other threads may still be reading the previous batch when it is
  /// called.
  TRIVET_DEVICE void prepare(const T& t, const DeltaRuleOp& op, const Run& run, int head, int first) {
    const bool has_token = t.id() < kTokens;
    // Mamba-2 reads the betas along with the rest of a batch.
    if constexpr (!kSolves) t.local_barrier();
    if (has_token) put_gates(t.id(), op, run, head, first);
    t.local_barrier();
    if (has_token) sum_gates(t.id());
#pragma unroll 1
    for (int token = t.id() / kLaneGroup * 2; token < kTokens; token += kThreads / kLaneGroup * 2) {
      put_two_tokens<true>(t, op, run, key_head_of(op, head), first, token);
      put_two_tokens<false>(t, op, run, key_head_of(op, head), first, token);
    }
    t.local_barrier();
    if (t.id() / T::kLanes * U::kStack * Layout::kLines < kTokens) weigh(t);
    t.local_barrier();
    if constexpr (kSolves) {
      if (has_token) invert(t.id());
      t.local_barrier();
    }
  }

  /// The tile whose lines are 16 of the keys' dimensions, with a value for each of a chunk's tokens.
  TRIVET_DEVICE auto transposed_keys(const T& t, int chunk, int across) const {
    if constexpr (kKeepsTranspose) {
      return transpose_.tile(t, across, chunk);
    } else {
      return U::load_transposed(t, keys.address(chunk, across));
    }
  }

 private:
  using Layout = typename U::Layout;
  static constexpr bool kKeepsTranspose = !LoadsTransposed<U, T>;
  /// The lanes that share a token's query or key, with two pieces each.
  static constexpr int kLaneGroup = 8;
  /// Decay is clamped here. A smaller gamma makes no difference, and would cost the sums of logarithms their
  /// precision.
  static constexpr float kLeastLog2Gamma = -32;

  TRIVET_DEVICE void put_gates(int token, const DeltaRuleOp& op, const Run& run, int head, int first) {
    const bool present = first + token < run.tokens;
    const auto gates = GateInputs<T>::load(op.gates, run, present ? first + token : first, head);
    const float log2_gamma = present ? gates.log2_gamma(op.gates) : 0;
    log2_gamma_[token] = log2_gamma < kLeastLog2Gamma ? kLeastLog2Gamma : log2_gamma;
    beta[token] = present ? gates.template beta<kUpdate>(op.gates) : 0;
  }

  TRIVET_DEVICE void sum_gates(int token) {
    float through = 0;
    float after = 0;
#pragma unroll
    for (int i = 0; i < kTileSide; ++i) {
      const float value = log2_gamma_[token / kTileSide * kTileSide + i];
      through += i <= token % kTileSide ? value : 0;
      after += i <= token % kTileSide ? 0 : value;
    }
    log2_reach_[token] = through;
    reach[token] = T::exp2(through);
    to_end[token] = T::exp2(after);
  }

  template <bool kQueries>
  TRIVET_DEVICE void put_two_tokens(const T& t, const DeltaRuleOp& op, const Run& run, int key_head,
                                    int first, int token) {
    const TokenRows<const void>& rows = kQueries ? op.q : op.k;
    const int member = t.id() % kLaneGroup;
    std::array<Floats4, 8> quads{};
    with_value_type(op.type, [&](auto type) {
      std::array<Words4, 8> loaded{};
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int position = first + token + i / 4;
        const int column = (i / 2 % 2 * kLaneGroup + member) * 8 + i % 2 * 4;
        if (position < run.tokens && column < op.shape.key_size)
          loaded[i] = load_quad(rows.data, type, run.offset(rows, position, key_head) + column);
      }
#pragma unroll
      for (int i = 0; i < 8; ++i) quads[i] = widen<T>(loaded[i], type);
    });

    std::array<Words4, 4> pieces;
#pragma unroll
    for (int which = 0; which < 2; ++which) {
      std::array<float, 16> values;
#pragma unroll
      for (int i = 0; i < 16; ++i) values[i] = quads[4 * which + i / 4][i % 4];
      const float squares = sum_lanes<kLaneGroup>(t, sum_of_squares<T>(values)) + kDeltaNormEpsilon;
      const float factor = kQueries || op.normalize ? T::rsqrt(squares) : 1;
#pragma unroll
      for (int i = 0; i < 8; ++i)
        pieces[2 * which + i / 4][i % 4] = T::pack_f16(values[2 * i] * factor, values[2 * i + 1] * factor);
      if (kQueries && member == 0)
        query_scale[token + which] = op.scale * (op.normalize ? 1 : squares * factor);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i)
      (kQueries ? queries : keys).piece(token + i / 2, i % 2 * kLaneGroup + member) = pieces[i];
    if constexpr (kKeepsTranspose && !kQueries) {
#pragma unroll
      for (int i = 0; i < 2; ++i)
        transpose_.put_transposed(token, i * kLaneGroup + member, pieces[i], pieces[2 + i]);
    }
  }

  /// Each of a thread's tokens times the keys of its chunk.
  TRIVET_DEVICE StackedSums<U> times_keys(const T& t, LocalMatrix<U, kTokens, kKeys>& matrix) {
    StackedSums<U> sums{};
#pragma unroll 2
    for (int across = 0; across < kKeys / kTileSide; ++across) {
      StackedFragments<U> fragments;
#pragma unroll
      for (int own = 0; own < U::kStack; ++own) {
        typename Layout::F16Words f16s;
#pragma unroll
        for (int word = 0; word < Layout::kShare / 2; ++word)
          f16s[word] = matrix.pair(own_line<U>(t, own), across * kTileSide + Layout::place(t.id(), 2 * word));
        fragments[own] = U::fragment(t, f16s);
      }
      U::multiply(t, keys.tile(t, own_line<U>(t, 0) / kTileSide, across), fragments.data(), sums.data());
    }
    return sums;
  }

  TRIVET_DEVICE void weigh(const T& t) {
    const StackedSums<U> kk = kSolves ? times_keys(t, keys) : StackedSums<U>{};
    const StackedSums<U> qk = times_keys(t, queries);
#pragma unroll
    for (int own = 0; own < U::kStack; ++own) {
      const int token = own_line<U>(t, own);
      const int start = token / kTileSide * kTileSide;
#pragma unroll
      for (int i = 0; i < Layout::kShare; i += 2) {
        const int place = Layout::place(t.id(), i);
        Floats2 fade;
#pragma unroll
        for (int j = 0; j < 2; ++j) {
          const int earlier = start + place + j;
          fade[j] = earlier <= token ? T::exp2(log2_reach_[token] - log2_reach_[earlier]) : 0;
          if constexpr (kSolves) system_[token][place + j] = -fade[j] * kk[own][i + j];
        }
        attend.pair(token, place) = T::pack_f16(fade[0] * qk[own][i], fade[1] * qk[own][i + 1]);
      }
    }
  }

  /// Solves X = beta (I + N X) for one column of a chunk's X, where N lies below the system's diagonal.
  TRIVET_DEVICE void invert(int token) {
    const int start = token / kTileSide * kTileSide;
    const int column = token % kTileSide;
    // Where a lane has a whole row of the state, too few registers are left for all the loads at once.
    constexpr int kUnrolled = Layout::kSharers == 1 ? 1 : kTileSide;
    std::array<float, kTileSide> x{};
#pragma unroll kUnrolled
    for (int row = 0; row < kTileSide; ++row) {
      float sum = row == column ? 1 : 0;
#pragma unroll
      for (int i = 0; i < kTileSide; ++i) {
        if (kUnrolled == 1 || i < row) sum = T::fma(system_[start + row][i], x[i], sum);
      }
      sum *= beta[start + row];
#pragma unroll
      for (int i = 0; i < kTileSide; ++i) x[i] = i == row ? sum : x[i];
      auto* f16s = reinterpret_cast<uint16_t*>(&solve.piece(start + row, column / 8));
      f16s[column % 8] = static_cast<uint16_t>(T::pack_f16(sum, 0));
    }
  }

  TransposedMatrix<U, kKeepsTranspose ? kKeys : kBandLines, kTokens> transpose_;
  /// -fade (k . k), with padding against bank conflicts.
  std::array<std::array<float, kTileSide + 1>, kTokens> system_;
  PerToken log2_gamma_;
  PerToken log2_reach_;
};

}  // namespace trivet::kernels
