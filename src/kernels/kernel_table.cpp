#include "kernels/kernel_table.h"

#include <algorithm>

#include "device/variants.h"

namespace trivet::kernels {

void KernelSet::add_matvec(std::string name, decltype(KernelTable::matvec) launcher, bool preferred,
                           decltype(KernelTable::decode_experts) experts) {
  entries_.push_back({{std::move(name), KernelRole::DecodeMatvec, preferred}, [=](KernelTable& table) {
                        table.matvec = launcher;
                        table.decode_experts = experts;
                      }});
}

void KernelSet::add_matmul(std::string name, decltype(KernelTable::matmul) launcher, bool preferred,
                           std::optional<int> from_tokens) {
  entries_.push_back({{std::move(name), KernelRole::PromptMatmul, preferred}, [=](KernelTable& table) {
                        table.matmul = launcher;
                        table.matmul_from_tokens = from_tokens;
                      }});
}

void KernelSet::add_prompt_attention(std::string name, const MatrixKernels& kernels, bool preferred) {
  entries_.push_back({{std::move(name), KernelRole::PromptAttention, preferred}, [=](KernelTable& table) {
                        table.prompt_attention = kernels.attention;
                        table.latent_attention = kernels.latent_attention;
                        table.prompt_attention_takes_wide_heads = true;
                      }});
}

void KernelSet::add_matrix_unit(const std::string& name, const MatrixKernels& kernels, bool preferred,
                                std::optional<int> matmul_from_tokens) {
  add_matmul(name, kernels.matmul, preferred, matmul_from_tokens);
  add_prompt_attention(name + "-attention", kernels, preferred);
  add_delta_rule(name + "-delta", kernels.delta_rule, preferred);
}

void KernelSet::add_decode_attention(std::string name, decltype(KernelTable::decode_attention) launcher) {
  entries_.push_back({{std::move(name), KernelRole::DecodeAttention},
                      [=](KernelTable& table) { table.decode_attention = launcher; }});
}

void KernelSet::add_delta_rule(std::string name, ChunkedDelta launcher, bool preferred) {
  entries_.push_back({{std::move(name), KernelRole::DeltaRule, preferred},
                      [=](KernelTable& table) { table.chunked_delta = launcher; }});
}

void KernelSet::add_hyper_connections(std::string name, decltype(Families::hyper) factory) {
  entries_.push_back({{std::move(name), KernelRole::HyperConnections},
                      [=](KernelTable& table) { table.families.hyper = factory; }});
}

std::vector<KernelVariant> KernelSet::variants() const {
  std::vector<KernelVariant> result;
  result.reserve(entries_.size());
  for (const Entry& entry : entries_) result.push_back(entry.variant);
  return result;
}

KernelTable KernelSet::choose(const std::optional<std::vector<std::string>>& names) const {
  KernelTable table = portable_;
  if (names) {
    for (const std::string& name : *names) find(name).install(table);
  } else {
    const std::vector<KernelVariant> order = in_order_of_choice(variants());
    std::for_each(order.rbegin(), order.rend(),
                  [&](const KernelVariant& variant) { find(variant.name).install(table); });
  }
  return table;
}

const KernelSet::Entry& KernelSet::find(const std::string& name) const {
  return entries_[index_of_variant(variants(), name)];
}

}  // namespace trivet::kernels
