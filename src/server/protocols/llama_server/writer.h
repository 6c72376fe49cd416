#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "server/protocols/common/job_group.h"
#include "server/protocols/common/timings.h"

namespace trivet {

/// Writes the response to /completion or /infill: an object for each reply, or a stream of their parts.
class LlamaServerWriter final : public GroupWriter {
 public:
  LlamaServerWriter(const RouteRequest& request, const JobGroup& group);

  void start(Responder& responder) override;
  void progress(Responder& responder, size_t index, const PromptProgress& progress) override;
  void write(Responder& responder, size_t index, const JobOutput& output) override;
  void end_reply(Responder& responder, size_t index, const JobEnd& end) override;
  void finish(Responder& responder) override;
  void fail(Responder& responder, const Failure& failure) override;

 private:
  struct Completion {
    size_t prompt_tokens = 0;
    int generated_tokens = 0;
    ProgressReport progress;
    // What has not been sent yet.
    std::string text;
    std::vector<Choice> tokens;
    /// Set when it has ended, unless it is streamed.
    Json result;
  };

  Json take_part(size_t index);
  Json with_wanted_fields(Json result) const;

  const Tokenizer& tokenizer_;
  std::string model_;
  bool streams_;
  bool streams_progress_;
  bool returns_tokens_;
  bool has_logprobs_;
  std::vector<std::string> wanted_fields_;
  std::vector<Completion> completions_;
};

}  // namespace trivet
