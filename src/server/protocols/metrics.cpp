#include "server/protocols/metrics.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace trivet {
namespace {

/// Collects samples in any order, and writes those of each metric together, as the format requires.
class MetricsText {
 public:
  using Labels = std::vector<std::string>;

  static std::string label(std::string_view name, std::string_view value) {
    std::string text = fmt::format("{}=\"", name);
    for (const char c : value) {
      if (c == '"' || c == '\\' || c == '\n') text += '\\';
      text += c == '\n' ? 'n' : c;
    }
    return text + '"';
  }

  void add(std::string_view name, std::string_view help, uint64_t value, const Labels& labels = {}) {
    auto metric = std::ranges::find(metrics_, name, &Metric::name);
    if (metric == metrics_.end()) {
      metric =
          metrics_.insert(metric, {name, fmt::format("# HELP trivet_{0} {1}\n# TYPE trivet_{0} {2}\n", name,
                                                     help, name.ends_with("_total") ? "counter" : "gauge")});
    }
    const std::string braces = labels.empty() ? "" : fmt::format("{{{}}}", fmt::join(labels, ","));
    metric->lines += fmt::format("trivet_{}{} {}\n", name, braces, value);
  }

  std::string text() const {
    std::string all;
    for (const Metric& metric : metrics_) all += metric.lines;
    return all;
  }

 private:
  struct Metric {
    std::string_view name;
    std::string lines;
  };

  std::vector<Metric> metrics_;
};

void add_model_metrics(MetricsText& text, const PoolStatus::Loaded& model,
                       const MetricsText::Labels& labels) {
  const ServingStats& stats = model.stats;
  const auto add = [&](std::string_view name, std::string_view help, uint64_t value) {
    text.add(name, help, value, labels);
  };
  add("requests_running", "Requests that have a place in the batch.", stats.running);
  add("requests_waiting", "Requests in the queue.", stats.waiting);
  add("prompt_tokens_total", "Prompt tokens that were evaluated.", stats.prompt_tokens);
  add("cached_tokens_total", "Prompt tokens that were reused instead.", stats.cached_tokens);
  add("generated_tokens_total", "Tokens that were generated.", stats.generated_tokens);
  add("preemptions_total", "Times that a request gave up its pages, to be evaluated again.",
      stats.preemptions);
  add("guessed_tokens_total", "Tokens that speculative decoding guessed.", stats.drafts.drafted);
  add("guessed_right_tokens_total", "Guesses that were right.", stats.drafts.accepted);
  add("expert_cache_hits_total", "Choices of experts in host memory that a GPU had cached.",
      stats.experts.hits);
  add("expert_copies_total", "Such choices that were copied to a GPU instead.", stats.experts.copied);
  add("expert_cpu_runs_total", "Such choices that the CPU computed instead.", stats.experts.on_cpu);
  add("cache_pages", "Pages of 32 tokens in the cache.", stats.pages);
  add("cache_pages_used", "Pages that are not free.", stats.used_pages);
  add("cache_pages_reusable", "Pages that are kept for later prompts, and freed when needed.",
      stats.cached_pages);

  const auto with = [&](std::string_view kind, std::string_view name, std::string_view counter,
                        size_t index) {
    MetricsText::Labels more = labels;
    more.push_back(MetricsText::label(kind, name));
    more.push_back(MetricsText::label(counter, std::to_string(index)));
    return more;
  };
  for (size_t index = 0; const StagePlan& stage : model.plan.stages) {
    text.add("device_memory_bytes", "What the model takes on a device.", stage.use.total(),
             with("device", stage.budget.name, "part", index++));
  }
  for (size_t index = 0; const LinkHealth& link : stats.links) {
    text.add("link_damaged_transfers_total", "Transfers that were damaged, and made again.",
             link.damaged_transfers, with("link", link.name, "index", index++));
  }
}

}  // namespace

std::string prometheus_text(const PoolStatus& pool, bool labels_models) {
  MetricsText text;
  text.add("models_loaded", "Models that are in memory.", pool.loaded.size());
  text.add("model_loads_total", "Models that were loaded on demand.", pool.loads);
  text.add("model_load_failures_total", "Such loads that failed.", pool.failed_loads);
  text.add("requests_waiting_for_load", "Requests whose model is not loaded yet.", pool.waiting);
  const PromptCache::Stats& cache = pool.prompt_cache;
  text.add("prompt_cache_memory_bytes", "What cached prompts take in host memory.", cache.memory_bytes);
  text.add("prompt_cache_memory_limit_bytes", "The most that they may take there.", cache.memory_limit);
  text.add("prompt_cache_disk_bytes", "What cached prompts take on disk.", cache.disk_bytes);
  text.add("prompt_cache_disk_limit_bytes", "The most that they may take there.", cache.disk_limit);
  for (const PoolStatus::Loaded& model : pool.loaded) {
    MetricsText::Labels labels;
    if (labels_models) labels.push_back(MetricsText::label("model", model.file.name));
    add_model_metrics(text, model, labels);
  }
  return text.text();
}

}  // namespace trivet
