#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "device/variants.h"
#include "self_check/expert_costs.h"

namespace trivet {

/// What is known of one device, with one driver and one build of its backend.
struct KernelRecord {
  struct Verdict {
    std::vector<std::string> passed;  ///< the names of cases
    std::string fault;                ///< why the variant is dropped, or empty

    bool operator==(const Verdict&) const = default;
  };

  std::map<std::string, Verdict> variants;
  /// The fastest kernel of each tuned role, which may be kPortable.
  std::map<KernelRole, std::string> winners;
  /// Whether steps are best recorded as graphs, once that has been timed.
  std::optional<bool> graphs;
  /// The fastest launch shapes, by their `shape_key`.
  std::map<std::string, LaunchShape> shapes;
  /// For experts in host memory, by the processor and the kind of expert.
  std::map<std::string, ExpertCosts> expert_costs;

  bool operator==(const KernelRecord&) const = default;
};

/// Keeps a device's record in a file.
class KernelCache {
 public:
  /// $XDG_CACHE_HOME/trivet or ~/.cache/trivet. Empty if neither variable is set.
  static std::filesystem::path default_folder();

  explicit KernelCache(const Device& device, const std::filesystem::path& folder = default_folder());

  const std::filesystem::path& path() const { return path_; }

  /// An empty record if the file is missing, damaged, or for another driver or build.
  KernelRecord load() const;
  /// Replaces the file in one step. Throws if it cannot.
  void save(const KernelRecord& record) const;

 private:
  std::map<std::string, std::string> key_;
  std::filesystem::path path_;
};

}  // namespace trivet
