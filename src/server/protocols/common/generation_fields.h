// Reads how a reply is sampled, and where it ends. Each function throws, and names the field, if one is of
// the wrong type or out of range.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "generation/job.h"
#include "server/protocols/common/sampling_fields.h"
#include "text/json/fields.h"

namespace trivet {

/// The most replies that one request may ask for, over all its prompts.
inline constexpr size_t kMaxReplies = 2048;

/// If several of the keys are given, the last in the list wins. -1 is no limit.
int read_max_tokens(const Fields& request, std::initializer_list<const char*> keys, int fallback);
/// One string, or a list.
std::vector<std::string> read_stop_strings(const Fields& request, std::string_view key);

/// Reads the sampling, the limits and the stop strings into a job that has its tokenizer, and refuses the
/// fields that no route supports.
void read_generation_fields(const Fields& body, Job& job);

/// `n`, the number of replies to each of so many prompts.
size_t read_reply_count(const Fields& body, size_t prompts);

}  // namespace trivet
