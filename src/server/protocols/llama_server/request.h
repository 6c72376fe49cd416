// Reads what only llama-server's own routes take.
#pragma once

#include <string>
#include <vector>

#include "chat/prompt/infill.h"
#include "chat/reading/line_limits.h"
#include "chat/request.h"
#include "generation/sampling/sampler.h"
#include "text/json/fields.h"

namespace trivet {

/// Stands for an image in a prompt.
inline constexpr std::string_view kMediaMarker = "<__media__>";

/// Reads a `prompt` that is an object, with a text and its images, as a request's only message.
ChatRequest read_media_prompt(const Fields& body);

InfillRequest read_infill_request(const Fields& body);

LineLimits read_line_limits(const Fields& body);

/// Turns off the samplers that the list `samplers` leaves out. Refuses an order of the others that is not
/// ours.
void read_sampler_list(const Fields& body, SamplerSettings& settings);

/// `response_fields`: the members that the client wants, as paths such as "timings/prompt_n". Empty means
/// all.
std::vector<std::string> read_response_fields(const Fields& body);

}  // namespace trivet
