// Reads how a reply is sampled, and where it ends. Each function throws, and names the field, if one is of
// the wrong type or out of range.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "generation/job.h"
#include "text/json/fields.h"

namespace trivet {

/// Changes the settings that the request names, by llama-server's names for them.
void read_sampling(const Fields& request, const Tokenizer& tokenizer, SamplerSettings& settings);
/// If several of the keys are given, the last in the list wins. -1 is no limit.
int read_max_tokens(const Fields& request, std::initializer_list<const char*> keys, int fallback);
/// One string, or a list.
std::vector<std::string> read_stop_strings(const Fields& request, std::string_view key);

/// Reads all of the above into a job that has its tokenizer, and refuses the fields that no route supports.
void read_generation_fields(const Fields& body, Job& job);

}  // namespace trivet
