#include <algorithm>
#include <memory>

#include "base/fail.h"
#include "base/os/processor.h"
#include "cli/commands/commands.h"
#include "cli/flags/engine_flags.h"
#include "cli/flags/sweep_flags.h"
#include "cli/reports/bench_report.h"
#include "serving/draft_head_file.h"

namespace trivet {
namespace {

constexpr int kMaxRepetitions = 1'000'000;

struct BenchFlags {
  EngineFlags engine;
  SweepFlags sweep;
  std::vector<int> prompts{512};
  std::vector<int> generated{128};
  std::vector<int> depths{0};
  std::vector<int> sequences{1};
  std::vector<int> drafts{0};
  int repetitions = 5;
  std::string format = "md";
};

std::vector<BenchmarkCase> list_cases(const BenchFlags& flags) {
  std::vector<BenchmarkCase> cases;
  for (const int sequences : flags.sequences) {
    for (const int depth : flags.depths) {
      for (const int prompt : flags.prompts) cases.push_back({prompt, 0, depth, sequences});
      for (const int generated : flags.generated) {
        for (const int drafts : flags.drafts) cases.push_back({0, generated, depth, sequences, drafts});
      }
    }
  }
  std::erase_if(cases, [](const BenchmarkCase& test) { return test.timed_tokens() == 0; });
  if (cases.empty()) throw CLI::ValidationError("there is nothing to time; give -p or -n a number above 0");
  return cases;
}

void bench(BenchFlags& flags) {
  const std::vector<BenchmarkCase> cases = list_cases(flags);
  Model model = flags.engine.open_model();
  EngineOptions& options = flags.engine.options();
  const int64_t context = std::ranges::max(cases, {}, &BenchmarkCase::context).context();
  if (const int most = options.context.value_or(kMaxContext); context > most) {
    fail("the tests need a context of {} tokens, but it is at most {}; use smaller tests or a larger -c",
         context, most);
  }
  options.context = options.context.value_or(static_cast<int>(context));
  options.sequences = std::ranges::max(flags.sequences);
  options.max_draft_tokens = std::ranges::max(flags.drafts);
  if (options.max_draft_tokens > 0) find_draft_head(model);
  options.loads_draft_head = options.max_draft_tokens > 0 && model.draft_head_obstacle().empty();
  // Each repetition returns to a snapshot at the test's depth.
  options.caches_prompts = std::ranges::max(cases, {}, &BenchmarkCase::depth).depth > 0;

  BenchReport report(
      flags.format, model,
      {.threads = flags.sweep.varies_threads(), .micro_batch = flags.sweep.varies_micro_batch()});
  for (const EngineOptions& combination : flags.sweep.combinations(flags.engine)) {
    options = combination;
    const std::unique_ptr<Engine> engine = flags.engine.load(model);
    const int threads = options.threads > 0 ? options.threads : usable_cores();
    for (const BenchmarkCase& test : cases)
      report.add(engine->plan(), threads, test, time_case(*engine, test, flags.repetitions));
  }
  report.finish();
}

}  // namespace

void add_bench_command(CLI::App& app) {
  const auto flags = std::make_shared<BenchFlags>();
  CLI::App* command = app.add_subcommand("bench", "Time prompts and generation, as llama-bench does");
  const auto add_list = [&](const char* names, std::vector<int>& list, const char* help, int least,
                            int most) {
    command->add_option(names, list, help)
        ->type_name("N,N")
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(CLI::Range(least, most).description(""));
  };
  add_list("-p,--n-prompt", flags->prompts, "Prompt lengths (default: 512)", 0, kMaxContext);
  add_list("-n,--n-gen", flags->generated, "Tokens to generate (default: 128)", 0, kMaxContext);
  add_list("-d,--n-depth", flags->depths, "Tokens in the context beforehand (default: 0)", 0, kMaxContext);
  add_list("--np,--parallel", flags->sequences, "Sequences in a batch (default: 1)", 1, kMaxSequences);
  add_list("--draft", flags->drafts, "Draft tokens to verify and undo in each step (default: 0)", 0,
           kMaxDraftTokens);
  command->add_option("-r,--repetitions", flags->repetitions, "Runs of each test (default: 5)")
      ->check(CLI::Range(1, kMaxRepetitions).description(""));
  command->add_option("-o,--output", flags->format, "The format of the results (default: md)")
      ->check(CLI::IsMember({"md", "json", "csv"}).description(""))
      ->type_name("md|json|csv");
  flags->engine.add_to(*command);
  flags->sweep.add_to(*command, flags->engine);
  command->footer("Example:\n  trivet bench -m model.gguf -p 512 -n 128 -d 0,4096");
  command->callback([flags] { bench(*flags); });
}

}  // namespace trivet
