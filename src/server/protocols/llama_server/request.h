// Reads what only llama-server's own routes take.
#pragma once

#include <string>
#include <vector>

#include "chat/prompt/infill.h"
#include "chat/reading/line_limits.h"
#include "generation/sampling/sampler.h"
#include "text/json/fields.h"

namespace trivet {

InfillRequest read_infill_request(const Fields& body);

LineLimits read_line_limits(const Fields& body);

/// Turns off the samplers that the list `samplers` leaves out. Refuses an order of the others that is not
/// ours.
void read_sampler_list(const Fields& body, SamplerSettings& settings);

/// `response_fields`: the members that the client wants, as paths such as "timings/prompt_n". Empty means
/// all.
std::vector<std::string> read_response_fields(const Fields& body);

}  // namespace trivet
