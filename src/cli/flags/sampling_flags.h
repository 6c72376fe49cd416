#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <string>
#include <vector>

#include "generation/sampling/sampler.h"

namespace trivet {

class SamplingFlags {
 public:
  /// `command` keeps references to this object.
  void add_to(CLI::App& command);

  /// What the flags state; for the rest, what the model recommends. Without --seed, the seed is random.
  SamplerSettings settings(const Metadata& metadata) const;

 private:
  /// `setting` is a member of SamplerSettings, or of its DrySettings.
  template <class T, class Settings>
  CLI::Option* add(CLI::App& command, const char* name, T Settings::*setting, T least, T most,
                   const char* help);
  void add_dry_flags(CLI::App& command);

  std::vector<std::function<void(SamplerSettings&)>> stated_;
  int64_t seed_ = -1;
};

/// The flags that would give these settings. Samplers that are off are left out.
std::string describe_sampling(const SamplerSettings& settings);

}  // namespace trivet
