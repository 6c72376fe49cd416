#include "server/protocols/llama_server/request.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <nlohmann/json.hpp>

#include "chat/prompt/images.h"
#include "server/protocols/common/unsupported.h"

namespace trivet {
namespace {

constexpr size_t kMaxNames = 64;
constexpr size_t kLongestName = 256;

std::vector<std::string> read_names(const Fields& body, std::string_view key) {
  const auto is_name = [](const Json& name) {
    return name.is_string() && name.get_ref<const std::string&>().size() <= kLongestName;
  };
  const Json& names = body.list(key);
  if (names.size() > kMaxNames || !std::ranges::all_of(names, is_name))
    body.refuse(key, fmt::format("must be a list of up to {} names", kMaxNames));
  return names.get<std::vector<std::string>>();
}

}  // namespace

ChatRequest read_media_prompt(const Fields& body) {
  constexpr std::string_view kKey = "multimodal_data";
  const Fields prompt = body.object("prompt");
  const std::string text = prompt.text("prompt_string");
  Message message;
  std::string_view rest = text;
  for (const Json& image : prompt.list(kKey)) {
    const size_t marker = rest.find(kMediaMarker);
    if (!image.is_string()) prompt.refuse(kKey, "must be a list of files in Base64");
    if (marker == std::string_view::npos)
      prompt.refuse(kKey, fmt::format("has more images than the text has {}", kMediaMarker));
    append_paragraph(message.content, rest.substr(0, marker), "\n");
    add_image(message, {.url = image.get<std::string>(), .new_field = prompt.path_of(kKey)});
    rest.remove_prefix(marker + kMediaMarker.size());
  }
  if (rest.find(kMediaMarker) != std::string_view::npos)
    prompt.refuse(kKey, fmt::format("has fewer images than the text has {}", kMediaMarker));
  append_paragraph(message.content, rest, "\n");
  return {.messages = {std::move(message)}};
}

InfillRequest read_infill_request(const Fields& body) {
  // Editors send the start of the cursor's line apart from the lines above it.
  InfillRequest request{body.text("input_prefix") + body.text("prompt", ""), body.text("input_suffix")};
  for (size_t i = 0; i < body.list("input_extra").size(); ++i) {
    const Fields file = body.item("input_extra", i);
    request.context.push_back({file.text("filename", ""), file.text("text")});
  }
  return request;
}

LineLimits read_line_limits(const Fields& body) {
  return {.least_indent = static_cast<size_t>(body.integer("n_indent", 0, INT_MAX).value_or(0)),
          .seconds = body.number("t_max_predict_ms", -1, INT_MAX).value_or(0) / 1000};
}

void read_sampler_list(const Fields& body, SamplerSettings& settings) {
  if (!asks_for_something(body, "samplers")) return;
  const std::vector<std::string> names = read_names(body, "samplers");
  auto last_place = names.begin();
  // Whether the sampler is listed. One that has an effect must come after the earlier ones that have.
  const auto keeps = [&](std::string_view name, bool has_effect) {
    const auto place = std::ranges::find(names, name);
    if (place == names.end() || !has_effect) return place != names.end();
    if (place < last_place)
      body.refuse("samplers", "must keep the order penalties, dry, top_k, top_p, min_p, xtc, temperature");
    last_place = place;
    return true;
  };
  const bool penalizes =
      settings.repeat_penalty != 1 || settings.presence_penalty != 0 || settings.frequency_penalty != 0;
  if (!keeps("penalties", penalizes)) {
    settings.repeat_penalty = 1;
    settings.presence_penalty = settings.frequency_penalty = 0;
  }
  if (!keeps("dry", settings.dry.is_on())) settings.dry.multiplier = 0;
  if (!keeps("top_k", settings.top_k > 0)) settings.top_k = 0;
  if (!keeps("top_p", settings.top_p < 1)) settings.top_p = 1;
  if (!keeps("min_p", settings.min_p > 0)) settings.min_p = 0;
  if (!keeps("xtc", settings.xtc_probability > 0)) settings.xtc_probability = 0;
  // "infill" is a sampler that we lack. llama.vim lists it in the temperature's place, which then stays.
  const bool is_infill = std::ranges::count(names, "infill") > 0;
  if (!keeps("temperature", settings.temperature != 1) && !is_infill) settings.temperature = 1;
}

std::vector<std::string> read_response_fields(const Fields& body) {
  return read_names(body, "response_fields");
}

}  // namespace trivet
