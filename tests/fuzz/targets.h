// Each target hands one input to a parser. An Error is a proper refusal. Any other exception, a sanitizer's
// report, a broken `require`, or too much time or memory is a finding.
#pragma once

#include <string_view>

namespace trivet::fuzz {

/// A GGUF file, as it is and with zeros after it.
void gguf(std::string_view input);
/// The sections are config.json, the header of the weights, generation_config.json and the index.
void safetensors(std::string_view input);
/// Either a zero, a byte that counts GGUF's settings, those settings and a text; or the sections
/// tokenizer.json, a text, tokenizer_config.json and config.json.
void tokenizer(std::string_view input);
/// The sections are a template and its variables.
void jinja(std::string_view input);
/// A digit that names a family, one for how the reply starts and ends, and the reply.
void reply(std::string_view input);
/// A digit that names a family, and the sections a chat request and a reply to match.
void schema(std::string_view input);
/// The sections are a schema's pattern and a text.
void pattern(std::string_view input);
/// A digit that names a family, and a body, which every protocol then reads.
void request(std::string_view input);

}  // namespace trivet::fuzz
