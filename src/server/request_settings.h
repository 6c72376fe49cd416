#pragma once

#include <optional>
#include <string>
#include <vector>

#include "generation/sampler.h"
#include "text/json.h"

namespace trivet {

/// What a request for a chat's reply and one for a text's continuation have in common.
struct RequestSettings {
  bool is_chat = false;
  SamplerSettings sampling;
  int max_tokens = -1;
  std::vector<std::string> stop;
  std::optional<int> top_logprobs;
  bool ignores_end = false;
  bool streams = false;
  bool streams_usage = false;
};

/// Throws, and names the field, if one is of the wrong type or out of range.
RequestSettings read_settings(const Fields& request, bool is_chat, const RequestSettings& defaults);

}  // namespace trivet
