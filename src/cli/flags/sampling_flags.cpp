#include "cli/flags/sampling_flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cmath>
#include <random>
#include <type_traits>

#include "cli/flags/single_dash.h"

namespace trivet {
namespace {

constexpr const char* kGroup = "Sampling (the model's own settings override these defaults)";

/// "15043+1", "15043-1.5" or "15043-inf".
TokenBias parse_logit_bias(const std::string& text) {
  TokenBias parsed;
  const char* const end = text.data() + text.size();
  const auto [sign, error] = std::from_chars(text.data(), end, parsed.token);
  const bool is_valid = error == std::errc() && parsed.token >= 0 && (*sign == '+' || *sign == '-') &&
                        CLI::detail::lexical_cast(std::string(sign, end), parsed.bias) &&
                        !std::isnan(parsed.bias);
  if (!is_valid) {
    throw CLI::ValidationError(
        "--logit-bias", fmt::format("'{}' is not a token id and a bias, such as 15043+1 or 15043-inf", text));
  }
  return parsed;
}

}  // namespace

template <class T, class Settings>
CLI::Option* SamplingFlags::add(CLI::App& command, const char* name, T Settings::*setting, T least, T most,
                                const char* help) {
  const auto state = [=, this](T value) {
    const bool is_in_range = value >= least && value <= most;  // A NaN is not.
    if (!is_in_range)
      throw CLI::ValidationError(CLI::detail::split(name, ',').front(),
                                 fmt::format("{} is not from {} to {}", value, least, most));
    stated_.emplace_back([=](SamplerSettings& settings) {
      if constexpr (std::is_same_v<Settings, DrySettings>) {
        settings.dry.*setting = value;
      } else {
        settings.*setting = value;
      }
    });
  };
  return command
      .add_option_function<T>(name, state, fmt::format("{} (default: {})", help, Settings{}.*setting))
      ->group(kGroup);
}

void SamplingFlags::add_dry_flags(CLI::App& command) {
  using D = DrySettings;
  add(command, "--dry-multiplier", &D::multiplier, 0.F, 100.F, "DRY: penalize tokens that continue a repeat");
  add(command, "--dry-base", &D::base, 1.F, 100.F, "")->group(kNotInHelp);
  add(command, "--dry-allowed-length", &D::allowed_length, 0, INT_MAX, "")->group(kNotInHelp);
  add(command, "--dry-penalty-last-n", &D::window, -1, INT_MAX, "")->group(kNotInHelp);
  const auto set_breakers = [this](std::vector<std::string> breakers) {
    std::erase(breakers, "none");
    // llama.cpp's guides write a line break so.
    std::ranges::replace(breakers, std::string("\\n"), std::string("\n"));
    stated_.emplace_back([breakers](SamplerSettings& settings) { settings.dry.breakers = breakers; });
  };
  command.add_option_function<std::vector<std::string>>("--dry-sequence-breaker", set_breakers)
      ->allow_extra_args(false)
      ->group(kNotInHelp);
}

void SamplingFlags::add_to(CLI::App& command) {
  using S = SamplerSettings;
  add(command, "--temp,--temperature", &S::temperature, -100.F, 100.F,
      "Temperature; 0 takes the likeliest token");
  add(command, "--top-k", &S::top_k, -1, INT_MAX, "Keep this many tokens; 0 keeps all");
  add(command, "--top-p", &S::top_p, 0.F, 1.F, "Keep the fewest tokens with this much probability");
  add(command, "--min-p", &S::min_p, 0.F, 1.F, "Drop tokens below this share of the likeliest");
  add(command, "--repeat-penalty", &S::repeat_penalty, 0.01F, 100.F,
      "Scale down the logits of recent tokens");
  add(command, "--presence-penalty", &S::presence_penalty, -100.F, 100.F,
      "Subtract from the logits of recent tokens");
  add(command, "--frequency-penalty", &S::frequency_penalty, -100.F, 100.F,
      "The same, once for each occurrence");
  add(command, "--repeat-last-n", &S::penalty_window, -1, INT_MAX, "How many tokens are recent; -1 for all");
  add_dry_flags(command);
  add(command, "--xtc-probability", &S::xtc_probability, 0.F, 1.F,
      "XTC: how often to drop the likeliest tokens");
  add(command, "--xtc-threshold", &S::xtc_threshold, 0.F, 1.F, "")->group(kNotInHelp);
  const auto add_bias = [this](const std::string& text) {
    stated_.emplace_back(
        [bias = parse_logit_bias(text)](SamplerSettings& settings) { settings.logit_bias.push_back(bias); });
  };
  command
      .add_option_function<std::string>("-l,--logit-bias", add_bias, "Add to a token's logit; ID-inf bans it")
      ->type_name("ID+BIAS")
      ->trigger_on_parse()
      ->group(kGroup);
  command.add_option("-s,--seed", seed_, "Makes a run repeatable (default: -1, a random one)")->group(kGroup);
}

SamplerSettings SamplingFlags::settings(const Metadata& metadata) const {
  SamplerSettings settings = SamplerSettings::recommended_by(metadata);
  for (const auto& state : stated_) state(settings);
  // llama.cpp's seeds have 32 bits, so it also prints and takes -1 as 4294967295.
  settings.seed = seed_ == -1 || seed_ == UINT32_MAX ? std::random_device()() : static_cast<uint64_t>(seed_);
  return settings;
}

std::string describe_sampling(const SamplerSettings& settings) {
  std::string flags = fmt::format("--temp {} --top-k {} --top-p {} --min-p {}", settings.temperature,
                                  settings.top_k, settings.top_p, settings.min_p);
  if (settings.repeat_penalty != 1 || settings.presence_penalty != 0 || settings.frequency_penalty != 0) {
    flags +=
        fmt::format(" --repeat-penalty {} --presence-penalty {} --frequency-penalty {} --repeat-last-n {}",
                    settings.repeat_penalty, settings.presence_penalty, settings.frequency_penalty,
                    settings.penalty_window);
  }
  if (const DrySettings& dry = settings.dry; dry.is_on()) {
    flags += fmt::format(" --dry-multiplier {} --dry-base {} --dry-allowed-length {} --dry-penalty-last-n {}",
                         dry.multiplier, dry.base, dry.allowed_length, dry.window);
  }
  if (settings.xtc_probability > 0)
    flags += fmt::format(" --xtc-probability {} --xtc-threshold {}", settings.xtc_probability,
                         settings.xtc_threshold);
  for (const auto [token, bias] : settings.logit_bias) flags += fmt::format(" -l {}{:+}", token, bias);
  return flags + fmt::format(" --seed {}", static_cast<int64_t>(settings.seed));
}

}  // namespace trivet
