// llama-server's reports of speed and progress, which its clients also read from OpenAI's routes.
#pragma once

#include <cstdint>
#include <optional>

#include "base/stopwatch.h"
#include "generation/job.h"
#include "text/json/json.h"

namespace trivet {

/// The member `timings`, summed over a request's replies.
class Timings {
 public:
  void add(const JobEnd& end);
  Json json() const;

 private:
  int64_t cached_tokens_ = 0;
  int64_t prompt_tokens_ = 0;
  int64_t generated_tokens_ = 0;
  /// A reply's first token comes with its prompt, and takes none of the decoding time.
  int64_t decode_steps_ = 0;
  double prompt_seconds_ = 0;
  double decode_seconds_ = 0;
  DraftCounts drafts_;
};

/// Makes the member `prompt_progress` for one job, and counts its time from the first report.
class ProgressReport {
 public:
  Json json(const PromptProgress& progress);

 private:
  std::optional<Stopwatch> stopwatch_;
  double seconds_ = 0;
};

}  // namespace trivet
