#include "engine/plan/fit_notes.h"

#include <fmt/format.h>

#include <array>
#include <string_view>

#include "base/log.h"

namespace trivet {
namespace {

constexpr int kShortestUsefulContext = 256;

struct Quantization {
  std::string_view name;
  double bits_per_weight;  ///< in a model of a few billion weights
};

constexpr std::array<Quantization, 4> kQuantizations{
    {{"Q8_0", 8.5}, {"Q6_K", 6.6}, {"Q4_K_M", 5.0}, {"Q4_0", 4.7}}};

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text += fmt::format("{}{}", text.empty() ? "" : separator, part);
  return text;
}

/// The best quantization whose weights leave room for the rest of the placement.
std::string smaller_weights(const Planner& planner, const Placement& placement) {
  const auto [device, part, use] = planner.tightest(placement);
  const auto room = static_cast<double>(device.available) - static_cast<double>(use.kv_cache + use.scratch);
  const double stored_bits = 8 * static_cast<double>(planner.model().stored_bytes()) /
                             static_cast<double>(planner.model().parameter_count());
  const double fitting_bits = stored_bits * room / static_cast<double>(use.weights);
  for (const auto& [name, bits] : kQuantizations) {
    if (bits <= fitting_bits && bits < stored_bits) return fmt::format("a {} quantization", name);
  }
  return "a smaller model";
}

/// Changes of flags or of the model, any one of which makes the placement fit.
std::vector<std::string> remedies(const Planner& planner, const Placement& placement) {
  std::vector<std::string> found;
  const auto [device, part, use] = planner.tightest(placement);
  if (use.largest_scratch_buffer > device.max_allocation) found.emplace_back("a smaller -ub");

  Placement quantized = placement;
  quantized.key_type = quantized.value_type = TensorType::Q8_0;
  if (can_cache_as(TensorType::Q8_0, planner.model()) && planner.fits(quantized)) {
    found.emplace_back("-ctk q8_0 -ctv q8_0");
  }
  const Placement shorter = planner.with_fitting_context(placement, kShortestUsefulContext);
  if (planner.fits(shorter)) found.push_back(fmt::format("-c {}", shorter.context));
  if (found.empty() || use.total() > device.available) found.push_back(smaller_weights(planner, placement));
  return found;
}

std::vector<std::string> changes(const Planner& planner, const Placement& asked, const Placement& chosen) {
  std::vector<std::string> found;
  const int layers = planner.model().hyperparameters().layers;
  if (chosen.micro_batch < asked.micro_batch) {
    found.push_back(fmt::format("steps take {} tokens instead of {}", chosen.micro_batch, asked.micro_batch));
  }
  if (chosen.host_tower && !asked.host_tower) found.emplace_back("the vision tower runs on the CPU");
  if (chosen.host_embedding && chosen.device_layers == layers)
    found.emplace_back("the embedding table stays on the host");
  if (chosen.host_expert_layers > asked.host_expert_layers) {
    const uint64_t cache = planner.plan(chosen).sum(&MemoryUse::expert_cache);
    found.push_back(fmt::format(
        "the experts of {} of {} layers stay in host memory{}", chosen.host_expert_layers, layers,
        cache > 0 ? fmt::format(", with a cache of {} for the most used", format_bytes(cache)) : ""));
  }
  if (chosen.context < asked.context) {
    found.push_back(fmt::format("the context is {} tokens instead of {}", chosen.context, asked.context));
  }
  if (chosen.host_feed_forward_layers > asked.host_feed_forward_layers) {
    found.push_back(fmt::format("the feed-forward weights of {} of {} layers stay in host memory",
                                chosen.host_feed_forward_layers, layers));
  }
  if (chosen.device_layers < asked.device_layers) {
    found.push_back(fmt::format("{} of {} layers run on the CPU", layers - chosen.device_layers, layers));
  }
  return found;
}

}  // namespace

std::string describe_shortage(const MemoryUse& use, const DeviceBudget& budget, uint64_t available) {
  if (use.total() > available) {
    return fmt::format("the model needs {} on {}, which has {} available", format_bytes(use.total()),
                       budget.name, format_bytes(available));
  }
  return fmt::format("the model needs a buffer of {} on {}, which allocates at most {} at once",
                     format_bytes(use.largest_slab()), budget.name, format_bytes(budget.max_allocation));
}

std::string describe_remedies(const Planner& planner, const Placement& refused) {
  if (refused.expert_slots > 0) return "use a smaller --moe-cache-mib, or drop it";
  std::string text = "use " + join(remedies(planner, refused), ", or ");
  if (!planner.options().tensor_split.empty()) text += ", or another -ts";
  if (planner.devices_are_cpus()) return text;
  return text + fmt::format(", or drop {} so that layers may run on the CPU",
                            planner.options().no_cpu ? "--no-cpu" : "-ngl");
}

std::vector<std::string> describe_fitting(const Planner& planner, const Placement& asked,
                                          const Placement& chosen) {
  std::vector<std::string> notes;
  const StagePlan tightest = planner.tightest(asked);
  const DeviceBudget& device = tightest.budget;
  if (const std::vector<std::string> made = changes(planner, asked, chosen); !made.empty()) {
    notes.push_back(fmt::format("{}, so {}", describe_shortage(tightest.use, device, device.available),
                                join(made, ", and ")));
  }
  if (chosen.device_layers < asked.device_layers ||
      chosen.host_feed_forward_layers > asked.host_feed_forward_layers) {
    Placement whole = chosen;
    whole.host_feed_forward_layers = asked.host_feed_forward_layers;
    whole.micro_batch = std::min(chosen.micro_batch, asked.micro_batch);
    whole.device_layers = asked.device_layers;
    notes.push_back(fmt::format("to keep every layer on {}, use {}",
                                planner.devices().size() == 1 ? device.name : "the GPUs",
                                join(remedies(planner, whole), ", or ")));
  } else if (!planner.fits(chosen)) {
    notes.push_back(fmt::format("the model leaves little of {}'s memory for anything else", device.name));
  }
  if (chosen.reads_experts_in_place && planner.plan(chosen).sum(&MemoryUse::host_experts) > 0) {
    notes.emplace_back(
        "no memory is left for the buffers with which the CPU takes a share of the experts; for that, use a "
        "smaller -c or -ub, or drop --n-cpu-moe or --cpu-moe");
  }
  if (const int trained = planner.model().hyperparameters().trained_context;
      std::min(planner.options().context.value_or(0), planner.options().longest_sequence) > trained) {
    notes.push_back(
        fmt::format("the model was trained on {} tokens, and may answer poorly beyond them", trained));
  }
  return notes;
}

}  // namespace trivet
