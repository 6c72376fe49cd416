// A request for several replies: `n` for each of one or more prompts.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "chat/reply_grammar.h"
#include "server/route.h"

namespace trivet {

struct JobGroup {
  /// What all the jobs have in common. It has no prompt, reader or filter.
  Job settings;
  std::vector<std::vector<Token>> prompts;
  /// The same number for each prompt, in the prompts' order.
  std::vector<PreparedReply> replies;
  /// The images of the prompt, if there is only one.
  std::vector<TileSpan> tiles;

  size_t replies_per_prompt() const { return replies.size() / prompts.size(); }
  /// Makes the job for one reply, once. Each reply to a prompt gets the next seed, and only the first scores
  /// the prompt.
  Job take(size_t index);
};

/// Puts a group's replies into one response. Only the I/O thread calls it. `index` counts the replies, whose
/// calls are interleaved.
class GroupWriter {
 public:
  virtual ~GroupWriter() = default;

  virtual void start(Responder& responder) = 0;
  virtual void progress(Responder& responder, size_t index, const PromptProgress& progress) = 0;
  /// See JobListener::on_prompt_token. All come before the output of any reply to that prompt.
  virtual void score(size_t /*index*/, const Choice& /*prompt_token*/) {}
  virtual void write(Responder& responder, size_t index, const JobOutput& output) = 0;
  /// The reply has ended, without a failure.
  virtual void end_reply(Responder& responder, size_t index, const JobEnd& end) = 0;
  /// One of these two is the last call.
  virtual void finish(Responder& responder) = 0;
  virtual void fail(Responder& responder, const Failure& failure) = 0;
};

/// Queues the jobs in order, no more at a time than the model runs at once, so that they do not crowd other
/// requests out. A prompt's later replies wait until it is in the cache. Throws as Scheduler::submit does.
void submit_group(const RouteRequest& request, JobGroup group, std::shared_ptr<GroupWriter> writer);

}  // namespace trivet
