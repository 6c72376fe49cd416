#include "server/protocols/common/job_group.h"

#include <exception>
#include <utility>

namespace trivet {
namespace {

/// How far a group has come. Once its first job is submitted, only the I/O thread uses it.
struct GroupRun {
  JobGroup group;
  std::shared_ptr<GroupWriter> writer;
  JobQueue queue;
  size_t max_running;
  size_t submitted = 0;
  size_t ended = 0;
  /// Whether the job that was submitted last has read its prompt.
  bool has_read_prompt = false;

  bool can_submit() const {
    if (submitted == group.replies.size() || submitted - ended == max_running) return false;
    return has_read_prompt || submitted % group.replies_per_prompt() == 0;
  }
};

/// Passes one job's reply to the group's writer, and submits the jobs that were waiting for it.
class GroupMember final : public ReplyWriter {
 public:
  GroupMember(std::shared_ptr<GroupRun> run, size_t index) : run_(std::move(run)), index_(index) {}

  static void submit_next(const std::shared_ptr<GroupRun>& run) {
    const size_t index = run->submitted++;
    run->has_read_prompt = false;
    run->queue.submit(run->group.take(index), std::make_shared<GroupMember>(run, index));
  }

  void start(Responder& responder) override {
    if (index_ > 0) return;
    run_->writer->start(responder);
    submit_more(responder);
  }

  void progress(Responder& responder, const PromptProgress& progress) override {
    run_->writer->progress(responder, index_, progress);
  }

  void score(const Choice& prompt_token) override { run_->writer->score(index_, prompt_token); }

  void write(Responder& responder, const JobOutput& output) override {
    run_->writer->write(responder, index_, output);
    after_prompt(responder);
  }

  void finish(Responder& responder, const JobEnd& end) override {
    if (end.failure) return run_->writer->fail(responder, Failure::of_reply(end.failure));
    run_->writer->end_reply(responder, index_, end);
    if (++run_->ended == run_->group.replies.size()) return run_->writer->finish(responder);
    after_prompt(responder);
  }

 private:
  void after_prompt(Responder& responder) {
    if (index_ + 1 == run_->submitted) run_->has_read_prompt = true;
    submit_more(responder);
  }

  void submit_more(Responder& responder) try {
    while (run_->can_submit()) submit_next(run_);
  } catch (const std::exception&) {
    run_->writer->fail(responder, Failure::of_request(std::current_exception(), "prompt"));
  }

  std::shared_ptr<GroupRun> run_;
  size_t index_;
};

}  // namespace

Job JobGroup::take(size_t index) {
  const size_t rank = index % replies_per_prompt();
  Job job = settings.copy_settings();
  job.prompt = prompts[index / replies_per_prompt()];
  job.tiles = tiles;
  job.reader = std::move(replies[index].reader);
  job.filter = std::move(replies[index].filter);
  job.sampling.seed += rank;
  job.scores_prompt = job.scores_prompt && rank == 0;
  job.skips_queue_limit = index > 0;
  return job;
}

void submit_group(const RouteRequest& request, JobGroup group, std::shared_ptr<GroupWriter> writer) {
  const auto slots = static_cast<size_t>(request.model.plan().capacity.sequences);
  GroupMember::submit_next(
      std::make_shared<GroupRun>(GroupRun{std::move(group), std::move(writer), request.jobs, slots}));
}

}  // namespace trivet
