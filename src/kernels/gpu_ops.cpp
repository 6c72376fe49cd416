#include <climits>
#include <cmath>
#include <optional>

#include "kernels/gpu_ops.h"

#include "base/fail.h"
#include "kernels/attention/cache.h"
#include "kernels/matmul/matvec.h"
#include "ops/compressed.h"
#include "ops/experts.h"
#include "ops/head_project.h"
#include "ops/hyper.h"
#include "ops/recurrent.h"

namespace trivet::kernels {
namespace {

void check_limit(const char* what, int value, int limit) {
  if (value > limit)
    fail("internal error: an op has {} {}, but its workspace was planned for {}", value, what, limit);
}

/// The activation as a matmul's epilogue computes it, if it can.
std::optional<CubicGate> fused_gate(const Activation& activation) {
  if (std::isfinite(activation.limit) || activation.up_offset != 0) return std::nullopt;
  if (activation.function == Activation::Function::Silu) return CubicGate::silu(activation.sharpness);
  if (activation.function == Activation::Function::GeluTanh) return CubicGate::gelu_tanh();
  return std::nullopt;
}

/// The op for one of its tokens. Unless all runs have one token, the decode kernel finds the token's pages by
/// `sequence_of`.
AttentionOp for_one_token(AttentionOp op, int token) {
  const auto skip = [token](auto*& rows, ptrdiff_t width) {
    if (rows != nullptr) rows += token * width;
  };
  op.batch.tokens = 1;
  if (op.batch.longest_run == 1) skip(op.batch.page_table, op.batch.page_table_stride);
  skip(op.batch.sequence_of, 1);
  skip(op.batch.positions, 1);
  skip(op.batch.rope_positions, 1);
  skip(op.batch.last_visible, 1);
  skip(op.q, ptrdiff_t{op.heads} * op.query_stride());
  skip(op.k, ptrdiff_t{op.kv_heads} * op.head_size);
  skip(op.v, ptrdiff_t{op.kv_heads} * op.value_head_size());
  skip(op.out, ptrdiff_t{op.heads} * op.value_head_size());
  skip(op.latent_q, ptrdiff_t{op.heads} * op.value_head_size());
  skip(op.sparse.chosen, op.sparse.count);
  return op;
}

class GpuOps final : public Ops {
 public:
  GpuOps(Queue& queue, const KernelTable& table, const OpLimits& limits, const Workspace& workspace)
      : queue_(queue), table_(table), limits_(limits), workspace_(workspace) {}

  void embed(const EmbedOp& op) override {
    if (op.tokens > 0) table_.embed(queue_, op);
  }

  void gather(const GatherOp& op) override {
    if (op.rows > 0) table_.gather(queue_, op);
  }

  void norm(const NormOp& op) override {
    if (op.rows > 0 && op.columns > 0) table_.norm(queue_, op);
  }

  void rope(const RopeOp& op) override {
    if (op.tokens > 0 && op.heads > 0) table_.rope(queue_, op);
  }

  void pointwise(const PointwiseOp& op) override {
    if (op.rows > 0 && op.columns > 0) table_.pointwise(queue_, op);
  }

  void hadamard(const HadamardOp& op) override {
    if (op.rows > 0 && op.columns > 0) table_.hadamard(queue_, op);
  }

  void project(const ProjectOp& op) override {
    MatmulArgs args{.x = op.x,
                    .tokens = op.tokens,
                    .columns = op.projections[0].weights.columns,
                    .norm = op.norm,
                    .part_count = op.projection_count,
                    .epilogue = op.accumulate ? Epilogue::Accumulate : Epilogue::Store};
    for (int i = 0; i < op.projection_count; ++i) args.parts.at(i) = {op.projections.at(i)};
    multiply(args);
  }

  void gated_project(const GatedProjectOp& op) override {
    MatmulArgs args{
        .x = op.x, .tokens = op.tokens, .columns = op.gate.columns, .norm = op.norm, .part_count = 1};
    args.parts[0] = {{.weights = op.gate, .out = op.out, .out_stride = op.out_stride}};
    if (const std::optional<CubicGate> gate = fused_gate(op.activation); gate && op.gate.type == op.up.type) {
      args.epilogue = Epilogue::Gate;
      args.epilogue_constants = {gate->linear, gate->cubic};
      args.up = op.up.data;
    } else {
      multiply(args);
      pointwise({.x = op.out,
                 .rows = op.tokens,
                 .columns = op.gate.rows,
                 .activation = op.activation,
                 .out = op.out,
                 .x_stride = op.out_stride,
                 .out_stride = op.out_stride});
      args.parts[0].weights = op.up;
      args.epilogue = Epilogue::Multiply;
      args.epilogue_constants = {op.activation.limit, op.activation.up_offset};
    }
    multiply(args);
  }

  void head_project(const HeadProjectOp& op) override {
    if (op.tokens > 0) table_.head_project(queue_, op, table_, workspace_);
  }

  void attention(const AttentionOp& op) override {
    if (op.batch.tokens == 0) return;
    check_limit("values in a head", op.head_size, kMaxHeadSize);
    if (op.is_latent()) return latent_attention(op);
    const bool decodes = op.batch.longest_run == 1 || op.batch.is_exact;
    // Only PrepareHeads has the Hadamard transform.
    if (decodes && !op.spreads_keys()) return decode_attention(op);
    table_.prepare_heads(queue_, op);
    const bool has_prompt_kernel =
        op.sparse.chosen == nullptr && (!is_wide(op.head_size) || table_.prompt_attention_takes_wide_heads);
    if (!decodes && has_prompt_kernel && !has_short_runs(op)) return table_.prompt_attention(queue_, op);
    AttentionOp prepared = op;
    prepared.k = prepared.v = nullptr;
    prepared.q_norm = {};
    prepared.rope = {};
    prepared.temperature = {};
    decode_attention(prepared);
  }

  void top_candidates(const TopCandidatesOp& op) override {
    if (op.rows == 0) return;
    check_limit("rows of logits", op.rows, limits_.sequences);
    check_limit("logits in a row", op.vocabulary, limits_.vocabulary);
    check_limit("candidates", op.count, std::min(TopCandidatesOp::kMaxCount, op.vocabulary));
    table_.top_candidates(queue_, op, workspace_);
  }

  void checksum(const ChecksumOp& op) override {
    if (op.count > 0) table_.checksum(queue_, op);
  }

  void add(const AddOp& op) override {
    if (op.values > 0) table_.add(queue_, op);
  }

  /// The matmul for more tokens rounds its input otherwise than `matvec`, and adds in another order.
  /// Compressed attention and hyper-connections cut their sums by the number of tokens.
  int exact_tokens(bool with_all_families) const override {
    if (with_all_families) return 1;
    return std::min(kMatvecTokens, table_.matmul_from_tokens.value_or(INT_MAX) - 1);
  }

  CompressedOps& compressed() override { return *compressed_; }
  ExpertOps& experts() override { return *experts_; }
  HyperOps& hyper() override { return *hyper_; }
  RecurrentOps& recurrent() override { return *recurrent_; }

 private:
  void decode_attention(const AttentionOp& op) {
    const auto dense = is_wide(op.head_size) ? table_.wide_decode_attention : table_.decode_attention;
    const auto decode = op.sparse.chosen != nullptr ? table_.sparse_attention : dense;
    if (!op.batch.is_exact) return decode(queue_, op, workspace_);
    // The number of tokens in a launch decides how a history is split, and so the order of its sums.
    for (int token = 0; token < op.batch.tokens; ++token)
      decode(queue_, for_one_token(op, token), workspace_);
  }

  void latent_attention(const AttentionOp& op) {
    table_.prepare_latents(queue_, op);
    if (!op.batch.is_exact) return table_.latent_attention(queue_, op, workspace_);
    for (int token = 0; token < op.batch.tokens; ++token) {
      AttentionOp one = for_one_token(op, token);
      // These kernels always find the pages by `sequence_of`.
      one.batch.page_table = op.batch.page_table;
      one.batch.sequences = one.batch.longest_run = 1;
      table_.latent_attention(queue_, one, workspace_);
    }
  }

  /// Whether a step of several tokens, such as one that verifies a draft, should use the decode kernel. A
  /// prompt kernel would give it one work-group for each head, however long the history, and leave the rest
  /// of the device idle. The decode kernel reads the history once for each token, so it wins only while that
  /// takes few waves of work-groups.
  bool has_short_runs(const AttentionOp& op) const {
    constexpr int kMostTokens = 32;
    constexpr int kHeadsPerUnit = 8;
    return op.batch.tokens <= kMostTokens && op.heads * op.batch.sequences < queue_.resident_groups &&
           op.heads * op.batch.tokens <= kHeadsPerUnit * queue_.resident_groups;
  }

  void multiply(const MatmulArgs& args) {
    if (args.tokens == 0) return;
    check_limit("tokens", args.tokens, limits_.tokens);
    check_limit("columns", args.columns, limits_.columns);
    const bool is_few = !table_.matmul_from_tokens || args.tokens < *table_.matmul_from_tokens;
    if (is_few && suits_matvec(queue_, args)) return table_.matvec(queue_, args);
    table_.matmul(queue_, args, workspace_);
  }

  Queue& queue_;
  KernelTable table_;
  OpLimits limits_;
  Workspace workspace_;
  std::unique_ptr<CompressedOps> compressed_ = table_.families.compressed(queue_);
  std::unique_ptr<ExpertOps> experts_ = table_.families.experts(queue_, table_, workspace_);
  std::unique_ptr<HyperOps> hyper_ = table_.families.hyper(queue_);
  std::unique_ptr<RecurrentOps> recurrent_ = table_.families.recurrent(queue_, table_.chunked_delta);
};

}  // namespace

std::unique_ptr<Ops> create_gpu_ops(Stream& stream, Queue& queue, const KernelTable& table,
                                    const OpLimits& limits, const Span& workspace) {
  const Span used = workspace.slice(0, Workspace::bytes(limits));
  stream.zero(Workspace::counters_in(used));
  return std::make_unique<GpuOps>(queue, table, limits, Workspace::in(used));
}

}  // namespace trivet::kernels
