// Reads the bodies of Ollama's /api/chat and /api/generate. Each function throws, and names the field at
// fault.
#pragma once

#include <optional>

#include "chat/request.h"
#include "generation/job.h"
#include "serving/pool/keep_alive.h"
#include "text/json/fields.h"

namespace trivet {

ChatRequest read_ollama_chat(const Fields& body);
/// The chat that /api/generate's `system` and `prompt` stand for.
ChatRequest read_ollama_prompt(const Fields& body);
std::optional<KeepAlive> read_keep_alive(const Fields& body);
/// Reads `options` and the log-probabilities that are wanted, into a job that has its tokenizer.
void read_ollama_options(const Fields& body, Job& job);

}  // namespace trivet
