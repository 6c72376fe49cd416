#include "cli/flags/sweep_flags.h"

#include <algorithm>
#include <string>
#include <utility>

namespace trivet {
namespace {

template <class Value, class Setter>
CLI::Option* replace_by_list(CLI::App& command, const std::string& names, const Setter& set) {
  CLI::Option* single = command.get_option(names.substr(0, names.find(',')));
  const std::string help = single->get_description();
  command.remove_option(single);
  return command.add_option_function<std::vector<Value>>(names, set, help)
      ->type_name("N,N")
      ->delimiter(',')
      ->allow_extra_args(false);
}

/// Repeats each of `all` for each value. A list of one value is in the options already.
template <class Value, class Setter>
void multiply_options(std::vector<EngineOptions>& all, const std::vector<Value>& values, const Setter& set) {
  if (values.size() < 2) return;
  for (const EngineOptions& options : std::exchange(all, {})) {
    for (const Value& value : values) set(all.emplace_back(options), value);
  }
}

}  // namespace

void SweepFlags::add_to(CLI::App& command, EngineFlags& engine) {
  EngineOptions& options = engine.options();
  replace_by_list<std::string>(command, "--ngl,--gpu-layers,--n-gpu-layers",
                               [this, &options](const std::vector<std::string>& list) {
                                 for (const std::string& text : list)
                                   gpu_layers_.push_back(parse_gpu_layers("-ngl", text));
                                 options.gpu_layers = gpu_layers_.front();
                               });
  replace_by_list<int>(command, "--ub,--ubatch-size", [this, &options](const std::vector<int>& list) {
    micro_batches_ = list;
    options.micro_batch = list.front();
  })->check(CLI::Range(1, kMaxMicroBatch).description(""));
  replace_by_list<int>(command, "-t,--threads", [this, &options](const std::vector<int>& list) {
    for (const int count : list) threads_.push_back(std::max(count, 0));
    options.threads = threads_.front();
  })->check(CLI::Range(-1, kMaxThreads).description(""));
}

std::vector<EngineOptions> SweepFlags::combinations(EngineFlags& engine) const {
  std::vector<EngineOptions> all{engine.options()};
  multiply_options(all, gpu_layers_,
                   [](EngineOptions& options, std::optional<int> layers) { options.gpu_layers = layers; });
  multiply_options(all, micro_batches_, [&](EngineOptions& options, int tokens) {
    options.micro_batch = std::min(tokens, engine.batch_size());
  });
  multiply_options(all, threads_, [](EngineOptions& options, int count) { options.threads = count; });
  if (all.size() > 1 && engine.has_ranks())
    throw CLI::ValidationError("under mpirun the model loads once, so -ngl, -ub and -t take one value each");
  return all;
}

}  // namespace trivet
