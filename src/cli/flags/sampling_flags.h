#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <vector>

#include "generation/sampler.h"

namespace trivet {

class SamplingFlags {
 public:
  /// `command` keeps references to this object.
  void add_to(CLI::App& command);

  /// What the flags state; for the rest, what the model recommends. Without --seed, the seed is random.
  SamplerSettings settings(const Metadata& metadata) const;

 private:
  template <class T>
  void add(CLI::App& command, const char* name, T SamplerSettings::*setting, T least, T most,
           const char* help);

  std::vector<std::function<void(SamplerSettings&)>> stated_;
  int64_t seed_ = -1;
};

}  // namespace trivet
