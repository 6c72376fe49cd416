// The launchers that a GPU backend's ops are made of.
#pragma once

#include <functional>
#include <vector>

#include "device/device.h"
#include "kernels/families.h"
#include "kernels/matmul/arguments.h"
#include "kernels/workspace.h"

namespace trivet {
struct MixExpertsOp;
}  // namespace trivet

namespace trivet::kernels {

struct KernelTable {
  void (*embed)(Queue&, const EmbedOp&);
  void (*gather)(Queue&, const GatherOp&);
  void (*norm)(Queue&, const NormOp&);
  void (*pointwise)(Queue&, const PointwiseOp&);
  void (*rope)(Queue&, const RopeOp&);
  void (*hadamard)(Queue&, const HadamardOp&);
  void (*matvec)(Queue&, const MatmulArgs&);
  void (*matmul)(Queue&, const MatmulArgs&, const Workspace&);
  void (*decode_attention)(Queue&, const AttentionOp&, const Workspace&);
  void (*wide_decode_attention)(Queue&, const AttentionOp&, const Workspace&);
  void (*sparse_attention)(Queue&, const AttentionOp&, const Workspace&);
  void (*prepare_heads)(Queue&, const AttentionOp&);
  void (*prompt_attention)(Queue&, const AttentionOp&);
  void (*prepare_latents)(Queue&, const AttentionOp&);
  void (*latent_attention)(Queue&, const AttentionOp&, const Workspace&);
  void (*head_project)(Queue&, const HeadProjectOp&, const KernelTable&, const Workspace&);
  void (*top_candidates)(Queue&, const TopCandidatesOp&, const Workspace&);
  void (*checksum)(Queue&, const ChecksumOp&);
  void (*add)(Queue&, const AddOp&);
  Families families;
  /// Set by a `matvec` variant, so that the experts' decode kernels use the same arithmetic.
  void (*decode_experts)(Queue&, const MixExpertsOp&) = nullptr;
  /// Set by a `matmul` variant that is faster than `matvec` from this many tokens.
  std::optional<int> matmul_from_tokens;
  ChunkedDelta chunked_delta = nullptr;
  /// Set by a `prompt_attention` variant. The portable kernel takes only narrow heads.
  bool prompt_attention_takes_wide_heads = false;
};

/// The prompt kernels on one kind of matrix unit.
struct MatrixKernels {
  decltype(KernelTable::matmul) matmul;
  decltype(KernelTable::prompt_attention) attention;
  ChunkedDelta delta_rule;
  decltype(KernelTable::latent_attention) latent_attention;
};

/// The kernels that a device can run: a complete portable table, and replacements for some of its entries.
class KernelSet {
 public:
  explicit KernelSet(const KernelTable& portable) : portable_(portable) {}

  /// Variants of one role are added with the likely fastest first.
  void add_matvec(std::string name, decltype(KernelTable::matvec) launcher, bool preferred = true,
                  decltype(KernelTable::decode_experts) experts = nullptr);
  void add_matmul(std::string name, decltype(KernelTable::matmul) launcher, bool preferred = true,
                  std::optional<int> from_tokens = {});
  /// The variant also does latent attention, in decode too.
  void add_prompt_attention(std::string name, const MatrixKernels& kernels, bool preferred = true);
  /// Adds the variants NAME, NAME-attention and NAME-delta.
  void add_matrix_unit(const std::string& name, const MatrixKernels& kernels, bool preferred = true,
                       std::optional<int> matmul_from_tokens = {});
  void add_decode_attention(std::string name, decltype(KernelTable::decode_attention) launcher);
  void add_delta_rule(std::string name, ChunkedDelta launcher, bool preferred = true);
  void add_hyper_connections(std::string name, decltype(Families::hyper) factory);

  std::vector<KernelVariant> variants() const;

  /// The table for `StreamOptions::variants`. Without a list, TRIVET_KERNELS gives one if it is set.
  KernelTable choose(const std::optional<std::vector<std::string>>& names) const;

 private:
  struct Entry {
    KernelVariant variant;
    std::function<void(KernelTable&)> install;
  };

  const Entry& find(const std::string& name) const;

  KernelTable portable_;
  std::vector<Entry> entries_;
};

}  // namespace trivet::kernels
