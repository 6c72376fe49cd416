#include "generation/cache_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <string_view>
#include <tuple>
#include <vector>

#include "engine/option_limits.h"
#include "generation/job.h"

namespace trivet {
namespace {

std::string_view cause_of(CacheReport::Setback setback) {
  using enum CacheReport::Setback;
  if (setback == NoSnapshot) return "the model's state had no snapshot there";
  return setback == WholeChunks ? "--deterministic reuses only whole chunks" : "a part could not be restored";
}

}  // namespace

bool NearestPrompt::is_nearer_than(const NearestPrompt& other) const {
  return std::tuple(exists, common_tokens, !has_parted) >
         std::tuple(other.exists, other.common_tokens, !other.has_parted);
}

std::string describe_cache_use(const JobEnd& end) {
  const CacheReport& report = end.cache;
  if (!report.was_searched) return "";
  if (!report.nearest.exists) return "nothing was cached for this client";
  const int common = report.nearest.common_tokens;
  const int read_again = std::clamp(common - end.cached_tokens, 0, end.prompt_tokens);
  const auto cost = [&](int tokens) {
    return fmt::format("{} tokens and {:.2f} s", tokens,
                       end.prompt_seconds * tokens / std::max(end.prompt_tokens, 1));
  };

  std::vector<std::string> clauses;
  if (report.source != CacheReport::Source::Device) {
    clauses.push_back(fmt::format("restored {} tokens from {} in {:.2f} s", end.cached_tokens,
                                  report.source == CacheReport::Source::Disk ? "disk" : "host memory",
                                  report.restore_seconds));
  }
  if (report.nearest.has_parted) {
    clauses.push_back(fmt::format("parted from the nearest cached prompt at token {}, and the rest cost {}",
                                  common, cost(end.prompt_tokens - read_again)));
  }
  // The next prompt of a chat always goes back a few tokens.
  if (report.setback != CacheReport::Setback::None && read_again > kRewindTokens) {
    clauses.push_back(fmt::format("went back from token {} to {} as {}, which cost {}", common,
                                  end.cached_tokens, cause_of(report.setback), cost(read_again)));
  }
  return fmt::format("{}", fmt::join(clauses, "; "));
}

}  // namespace trivet
