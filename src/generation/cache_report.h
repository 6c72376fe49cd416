// What the caches did for a job's prompt. It holds no content, and comes only from the job's own scope.
#pragma once

#include <cstdint>
#include <string>

namespace trivet {

struct JobEnd;

/// How a prompt compares with the cached one that shares the most tokens with it.
struct NearestPrompt {
  int common_tokens = 0;
  /// Both go on after those, with different tokens.
  bool has_parted = false;
  /// False if nothing is cached in the scope.
  bool exists = false;

  /// Of two that share as much, the one that the prompt continues is nearer.
  bool is_nearer_than(const NearestPrompt& other) const;
};

struct CacheReport {
  enum class Source : uint8_t { Device, Host, Disk };
  /// Why fewer tokens than the common ones were reused.
  enum class Setback : uint8_t { None, NoSnapshot, WholeChunks, FailedRestore };

  /// False for a job that has no scope, or was never admitted.
  bool was_searched = false;
  NearestPrompt nearest;
  /// The slowest place that any of the reused tokens came from.
  Source source = Source::Device;
  Setback setback = Setback::None;
  /// The time to bring them to the device, which comes before JobEnd::prompt_seconds.
  double restore_seconds = 0;
};

/// A clause for the log: what was restored, where the prompt missed the cache and what that cost. It is empty
/// for a prompt that simply continues one on the device.
std::string describe_cache_use(const JobEnd& end);

}  // namespace trivet
