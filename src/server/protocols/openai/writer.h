#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "server/protocols/common/job_group.h"
#include "server/protocols/common/timings.h"

namespace trivet {

/// Collects one reply, which is a "choice" of a chat or text completion.
class OpenAiChoice {
 public:
  virtual ~OpenAiChoice() = default;

  /// See GroupWriter::score.
  virtual void score(const Choice& /*prompt_token*/) {}
  /// Buffers the output until the next `take`. Returns whether there is now something to send.
  virtual bool add(const JobOutput& output) = 0;
  /// Returns the `finish_reason` that applies if the model or a stop string ended the reply.
  virtual const char* end(const JobEnd& end) = 0;
  /// Moves what has been added into the choice's JSON.
  virtual void take(Json& choice) = 0;
};

/// What the responses to chat and text completions have in common: one object with all choices, or a stream
/// of such objects with a part of one.
class OpenAiWriter final : public GroupWriter {
 public:
  struct Form {
    std::string_view id_prefix;
    /// The values of "object".
    std::string_view whole;
    std::string_view chunk;
    /// A choice that adds nothing to a stream, as JSON.
    std::string_view empty_choice;
  };

  /// There is a choice for each of the group's replies.
  OpenAiWriter(Form form, const RouteRequest& request, const JobGroup& group,
               std::vector<std::unique_ptr<OpenAiChoice>> choices);

  void start(Responder& responder) override;
  void progress(Responder& responder, size_t index, const PromptProgress& progress) override;
  void score(size_t index, const Choice& prompt_token) override;
  void write(Responder& responder, size_t index, const JobOutput& output) override;
  void end_reply(Responder& responder, size_t index, const JobEnd& end) override;
  void finish(Responder& responder) override;
  void fail(Responder& responder, const Failure& failure) override;

 private:
  Json take_choice(size_t index);
  /// `is_last` adds the timings, and the usage if it is wanted.
  Json envelope(Json choices, bool is_last) const;

  Form form_;
  std::string model_;
  std::string id_;
  int64_t created_;
  bool streams_;
  bool streams_usage_;
  bool streams_progress_;
  size_t replies_per_prompt_;
  std::vector<std::unique_ptr<OpenAiChoice>> choices_;
  /// For each choice; null until it ends.
  std::vector<const char*> finish_reasons_;
  std::vector<ProgressReport> progress_;
  /// A prompt counts once, however many replies it has.
  int64_t prompt_tokens_ = 0;
  int64_t cached_tokens_ = 0;
  int64_t generated_tokens_ = 0;
  Timings timings_;
};

}  // namespace trivet
