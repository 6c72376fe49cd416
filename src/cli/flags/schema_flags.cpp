#include "cli/flags/schema_flags.h"

#include <nlohmann/json.hpp>
#include <string>

#include "base/error.h"
#include "cli/flags/prompt_file.h"
#include "cli/flags/single_dash.h"

namespace trivet {
namespace {

/// `source` is what errors call the text.
std::shared_ptr<const Json> parse_schema_argument(const std::string& text, const std::string& source) try {
  const Json json = parse_json(text);
  // Unknown keywords constrain nothing, so OpenAI's wrappers around a schema would let any JSON through.
  const Json* schema = &json;
  for (const char* wrapper : {"response_format", "json_schema", "schema"}) {
    if (schema->contains(wrapper) && schema->at(wrapper).is_object()) schema = &schema->at(wrapper);
  }
  return std::make_shared<Json>(*schema);
} catch (const Error& error) {
  throw CLI::ValidationError(source, error.what());
}

}  // namespace

void add_schema_flags(CLI::App& command, std::shared_ptr<const Json>& schema) {
  const auto from_text = [&schema](const std::string& text) {
    schema = parse_schema_argument(text, "--json-schema");
  };
  const auto from_file = [&schema](const std::string& path) {
    schema = parse_schema_argument(read_whole_prompt_file(path, kMaxPromptBytes), path);
  };
  CLI::Option* text =
      command.add_option_function<std::string>("-j,--json-schema", from_text, "A JSON schema for the answer")
          ->type_name("JSON");
  command.add_option_function<std::string>("--jf,--json-schema-file", from_file, "The same, from a file")
      ->type_name("FILE")
      ->excludes(text);
}

}  // namespace trivet
