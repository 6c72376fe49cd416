#include "chat/offered_tools.h"

#include "text/grammar/grammar.h"

namespace trivet {

bool OfferedTools::is_promised(std::string_view name) const {
  const Tool* tool = offer_.find(name);
  return tool != nullptr && (offer_.must_call || tool->is_strict);
}

std::shared_ptr<const Schema> OfferedTools::schema(const std::string& name) const {
  const Tool* tool = offer_.find(name);
  if (tool == nullptr) return Schema::any();
  std::shared_ptr<const Schema>& schema = schemas_[name];
  if (schema) return schema;
  // One that is not enforced is first needed between two tokens. If it is costly, less of it is known.
  constexpr int64_t kWorkBetweenTokens = 500'000;
  const Budget budget = is_promised(name) ? schema_budget() : Budget("the schema", kWorkBetweenTokens);
  schema = std::make_shared<const Schema>(*tool->parameters, tool->parameters_field);
  return schema;
}

}  // namespace trivet
