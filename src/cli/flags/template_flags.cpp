#include "cli/flags/template_flags.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/flags/single_dash.h"
#include "text/json/json.h"

namespace trivet {

void TemplateFlags::add_to(CLI::App& command) {
  const auto set_reasoning = [this](const std::string& value) {
    if (value == "auto" || value == "-1") return;
    bool thinks = false;
    if (!CLI::detail::lexical_cast(value, thinks))
      throw CLI::ValidationError("--reasoning", fmt::format("'{}' is not on, off or auto", value));
    add_variables(fmt::format(R"({{"enable_thinking": {}}})", thinks));
  };
  command
      .add_option_function<std::string>("--rea,--reasoning", set_reasoning, "Whether the model reasons first")
      ->type_name("on|off|auto");
  command
      .add_option_function<std::string>(
          "--reasoning-effort",
          [this](const std::string& level) { reasoning_effort_ = level == "default" ? "" : level; })
      ->group(kNotInHelp);
  command
      .add_option_function<std::string>("--chat-template-kwargs",
                                        [this](const std::string& object) { add_variables(object); })
      ->trigger_on_parse()
      ->group(kNotInHelp);
}

void TemplateFlags::add_variables(const std::string& object) {
  const Json added = try_to_parse_json(object);
  if (!added.is_object())
    throw CLI::ValidationError("--chat-template-kwargs", fmt::format("'{}' is not a JSON object", object));
  Json all = variables_.empty() ? Json::object() : parse_json(variables_);
  all.update(added);
  variables_ = json_text(all);
}

}  // namespace trivet
