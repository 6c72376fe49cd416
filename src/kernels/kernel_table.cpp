#include "kernels/kernel_table.h"

#include <sstream>

#include "base/environment.h"
#include "base/fail.h"

namespace trivet::kernels {
namespace {

using Role = KernelVariant::Role;

std::optional<std::vector<std::string>> names_from_environment() {
  const std::optional<std::string> list = environment_variable("TRIVET_KERNELS");
  if (!list) return std::nullopt;
  std::vector<std::string> names;
  std::istringstream stream(*list);
  for (std::string name; std::getline(stream, name, ',');) {
    if (name != "portable") names.push_back(name);
  }
  return names;
}

}  // namespace

void KernelSet::add_matvec(std::string name, decltype(KernelTable::matvec) launcher, bool preferred) {
  entries_.push_back({{std::move(name), Role::DecodeProduct, preferred},
                      [=](KernelTable& table) { table.matvec = launcher; }});
}

void KernelSet::add_matmul(std::string name, decltype(KernelTable::matmul) launcher, bool preferred) {
  entries_.push_back({{std::move(name), Role::PromptProduct, preferred},
                      [=](KernelTable& table) { table.matmul = launcher; }});
}

void KernelSet::add_prompt_attention(std::string name, decltype(KernelTable::prompt_attention) launcher,
                                     bool preferred) {
  entries_.push_back({{std::move(name), Role::PromptAttention, preferred},
                      [=](KernelTable& table) { table.prompt_attention = launcher; }});
}

std::vector<KernelVariant> KernelSet::variants() const {
  std::vector<KernelVariant> result;
  result.reserve(entries_.size());
  for (const Entry& entry : entries_) result.push_back(entry.variant);
  return result;
}

KernelTable KernelSet::choose(const std::optional<std::vector<std::string>>& names) const {
  KernelTable table = portable_;
  if (const auto wanted = names ? names : names_from_environment()) {
    for (const std::string& name : *wanted) find(name).install(table);
  } else {
    std::for_each(entries_.rbegin(), entries_.rend(), [&](const Entry& entry) {
      if (entry.variant.preferred) entry.install(table);
    });
  }
  return table;
}

const KernelSet::Entry& KernelSet::find(const std::string& name) const {
  std::string known = "portable";
  for (const Entry& entry : entries_) {
    if (entry.variant.name == name) return entry;
    known += ", " + entry.variant.name;
  }
  fail("this device has no kernel variant '{}'; choose from: {}", name, known);
}

}  // namespace trivet::kernels
