// What Ollama's API says about a model, from its file's header. Any thread may call these functions.
// They remember their results, since clients ask again and again, and a vocabulary is slow to read.
#pragma once

#include "serving/catalogue.h"
#include "text/json/json.h"

namespace trivet {

/// The family, the size and the quantization, which are empty if the file cannot be read.
Json ollama_details(const LocalModel& model);

/// All that /api/show gives: also the capabilities, the template and GGUF's keys. Throws for a bad file.
Json ollama_model_card(const LocalModel& model);

}  // namespace trivet
