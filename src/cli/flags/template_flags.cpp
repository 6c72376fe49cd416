#include "cli/flags/template_flags.h"

#include <fmt/format.h>

#include <climits>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "cli/flags/llama_cpp_variables.h"
#include "cli/flags/prompt_file.h"
#include "cli/flags/single_dash.h"
#include "text/json/json.h"

namespace trivet {
namespace {

std::string merge_variables(const std::string& variables, const Json& added) {
  Json all = variables.empty() ? Json::object() : parse_json(variables);
  all.update(added);
  return json_text(all);
}

/// Any text is a valid template, but one that never looks at the messages gives every chat the same prompt.
bool reads_messages(const std::string& source) {
  return source.find("messages") != std::string::npos &&
         (source.find("{{") != std::string::npos || source.find("{%") != std::string::npos);
}

/// Repositories keep a template on its own, or as a member of tokenizer_config.json or chat_template.json.
std::string read_template_file(const std::string& path) {
  std::string source = read_whole_prompt_file(path, kMaxPromptBytes);
  if (const Json json = try_to_parse_json(source); json.is_structured()) {
    if (!json.contains("chat_template") || !json["chat_template"].is_string())
      fail("{} is JSON without a \"chat_template\" string; give a Jinja file", path);
    source = json["chat_template"].get<std::string>();
  }
  if (!reads_messages(source)) fail("{} is no Jinja chat template, as it does not use `messages`", path);
  return source;
}

}  // namespace

void TemplateFlags::add_to(CLI::App& command) {
  const auto set_reasoning = [this](const std::string& value) {
    reasons_ = parse_switch(value);
    if (!reasons_ && value != "auto" && value != "-1")
      throw CLI::ValidationError("--reasoning", fmt::format("'{}' is not on, off or auto", value));
  };
  command
      .add_option_function<std::string>("--rea,--reasoning", set_reasoning, "Whether the model reasons first")
      ->type_name("on|off|auto");
  command
      .add_option("--reasoning-budget", reasoning_budget_,
                  "The most tokens of reasoning; 0 for none (default: no limit)")
      ->check(CLI::Range(-1, INT_MAX).description(""));
  command
      .add_option_function<std::string>(
          "--reasoning-effort",
          [this](const std::string& level) { reasoning_effort_ = level == "default" ? "" : level; })
      ->group(kNotInHelp);
  const auto add_variables = [this](const std::string& object) {
    const Json added = try_to_parse_json(object);
    if (!added.is_object())
      throw CLI::ValidationError("--chat-template-kwargs", fmt::format("'{}' is not a JSON object", object));
    variables_ = merge_variables(variables_, added);
  };
  command
      .add_option_function<std::string>("--chat-template-kwargs", add_variables,
                                        "Variables for the chat template")
      ->type_name("JSON")
      ->trigger_on_parse();
  add_template_source_flags(command);
}

void TemplateFlags::add_template_source_flags(CLI::App& command) {
  const auto set_source = [this](const std::string& source) {
    if (!reads_messages(source)) {
      throw CLI::ValidationError(
          "--chat-template",
          "takes Jinja that uses `messages`, and no template is built in; leave the flag "
          "out for the model's own, or use --chat-template-file");
    }
    source_ = source;
  };
  CLI::Option* text =
      command.add_option_function<std::string>("--chat-template", set_source)->group(kNotInHelp);
  command
      .add_option_function<std::string>(
          "--chat-template-file", [this](const std::string& path) { source_ = read_template_file(path); },
          "A Jinja chat template, in place of the model's")
      ->type_name("FILE")
      ->excludes(text);
}

std::string TemplateFlags::variables() const {
  const std::optional<bool> stated = reasons();
  return stated ? with_reasoning(variables_, *stated) : variables_;
}

std::string with_reasoning(const std::string& variables, bool reasons) {
  return merge_variables(variables, {{"enable_thinking", reasons}});
}

}  // namespace trivet
