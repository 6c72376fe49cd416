#include "chat/tools/offered_tools.h"

#include "text/grammar/grammar.h"

namespace trivet {

bool OfferedTools::is_enforced(std::string_view name) const {
  const Tool* tool = offer_.find(name);
  return tool != nullptr && (offer_.must_call || tool->is_strict);
}

std::shared_ptr<const Schema> OfferedTools::schema(const std::string& name) const {
  const Tool* tool = offer_.find(name);
  if (tool == nullptr) return Schema::any();
  std::shared_ptr<const Schema>& schema = schemas_[name];
  if (schema) return schema;
  // A schema that is not enforced is first compiled between two tokens, so it gets a small budget. If that
  // runs out, the reader knows less about the arguments' types.
  constexpr int64_t kWorkBetweenTokens = 500'000;
  const Budget budget = is_enforced(name) ? schema_budget() : Budget("the schema", kWorkBetweenTokens);
  schema = std::make_shared<const Schema>(*tool->parameters, tool->parameters_field);
  return schema;
}

}  // namespace trivet
