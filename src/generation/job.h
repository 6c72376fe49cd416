// One request for a reply. The command line, the C API and the server all generate by running jobs.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "chat/reply_reader.h"
#include "generation/cache_report.h"
#include "generation/sampling/sampler.h"
#include "generation/speculation/draft_counts.h"
#include "image/tiled_image.h"
#include "text/grammar/token_filter.h"

namespace trivet {

struct Choice {
  Token token = 0;
  /// Set only with Job::top_logprobs. They are the model's own log-probabilities, before sampling changes
  /// any.
  float logprob = 0;
  std::vector<Candidate> top_logprobs;
};

/// What one more token adds to a reply.
struct JobOutput {
  /// May be empty, as the reader and the stop strings hold back text that is not yet sure.
  std::vector<ReplyEvent> events;
  /// Missing from the last output, which has what was held back. A token that ends the reply is not reported.
  std::optional<Choice> choice;
};

/// How far a prompt has been read, in tokens. It has been read whole when `cached + evaluated == total`.
struct PromptProgress {
  int total = 0;
  int cached = 0;
  int evaluated = 0;

  bool operator==(const PromptProgress&) const = default;
};

/// EndOfReply is an end token or a stop string.
enum class StopReason : uint8_t { EndOfReply, TokenLimit, ContextFull, Cancelled };

struct JobEnd {
  StopReason stop = StopReason::Cancelled;
  /// The stop string that ended the reply, or empty.
  std::string stop_string;
  /// The end token that ended the reply, if one did.
  std::optional<Choice> end_token;
  /// If set, the job failed with this exception, and `stop` means nothing.
  std::exception_ptr failure;
  /// The prompt's tokens that came from the cache, and those that were evaluated.
  int cached_tokens = 0;
  int prompt_tokens = 0;
  /// An end token counts.
  int generated_tokens = 0;
  /// From the job's admission to its first token, and from there to its end.
  double prompt_seconds = 0;
  double decode_seconds = 0;
  DraftCounts drafts;
  CacheReport cache;

  /// The failure's message, or empty.
  std::string error() const;
};

/// The batcher's thread calls these between steps, so they must be quick.
class JobListener {
 public:
  virtual ~JobListener() = default;

  // An exception from one of the next three fails this job alone.

  /// Comes when the job starts and after each step of its prompt, all before the first output.
  virtual void on_prompt_progress(const PromptProgress& /*progress*/) {}
  /// With Job::scores_prompt: each token of the prompt from the second on, with its log-probability.
  virtual void on_prompt_token(const Choice& /*choice*/) {}
  virtual void on_output(JobOutput output) = 0;
  /// Comes exactly once, and last. An exception is dropped, since no one is left to report it to.
  virtual void on_end(const JobEnd& end) = 0;
  /// Asked after every token, and between the steps of a prompt.
  virtual bool is_cancelled() const noexcept = 0;
};

struct Job {
  std::vector<Token> prompt;
  /// The prompt's tokens that stand for images, in its order.
  std::vector<TileSpan> tiles;
  /// Below 0 there is no limit. With 0, the prompt is only read into the cache.
  int max_tokens = -1;
  SamplerSettings sampling;
  /// Says which tokens end a reply, and which ids are only padding. It outlives the job. Without it and the
  /// reader, a job gives bare choices until it reaches a limit.
  const Tokenizer* tokenizer = nullptr;
  std::unique_ptr<ReplyReader> reader;
  /// May be null. It may be called on another thread than the batcher's, but never on two at once.
  std::unique_ptr<TokenFilter> filter;
  /// The answer ends before the first of these. They do not apply to reasoning or calls.
  std::vector<std::string> stop_strings;
  /// Go on past end tokens.
  bool ignores_end = false;
  /// If set, each choice has its log-probability, and those of so many of the likeliest tokens.
  std::optional<int> top_logprobs;
  /// Report the log-probabilities of the prompt's own tokens, even if `max_tokens` is 0. Such a job evaluates
  /// its whole prompt, and so has no cache scope.
  bool scores_prompt = false;
  /// After so many tokens of reasoning, the reply is made to close it and go on to the answer. Below 0 there
  /// is no limit. For 0, also tell the chat template, with the reasoning effort "none".
  int reasoning_budget = -1;
  /// Jobs share cached prefixes only if their scopes are equal, since a hit reveals what another job sent.
  /// Without a scope, a job takes nothing from the cache and leaves nothing there.
  std::optional<std::string> cache_scope = "";
  /// For the later jobs of a request that was accepted: a full queue does not refuse them.
  bool skips_queue_limit = false;
  std::shared_ptr<JobListener> listener;

  /// All but the prompt, its tiles, the reader, the filter and the listener.
  Job copy_settings() const;
};

/// Throws ContextFull, with the remedy, unless the prompt fits.
void check_prompt_fits(size_t tokens, int context);
/// Also throws an Error for a prompt that is empty, has an unknown token, or has a tile that cannot be read.
/// Any thread may call it.
void check_prompt(const Engine& engine, std::span<const Token> prompt, std::span<const TileSpan> tiles = {});

}  // namespace trivet
