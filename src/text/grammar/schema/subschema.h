#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/grammar/count.h"
#include "text/grammar/json/json_types.h"
#include "text/grammar/json/numbers.h"
#include "text/grammar/regex/pattern.h"
#include "text/json/json.h"

namespace trivet::json_schema {

/// Keyed by canonical_text().
using Values = std::map<std::string, std::shared_ptr<const Json>>;

/// One object of a schema, with its keywords checked, the differences between drafts normalized, and its
/// references followed. A null pointer is an absent keyword.
struct Subschema {
  /// Where it stands in the request, for messages.
  std::string path;
  /// Orders the subschemas of one schema.
  int number = 0;

  JsonTypes types = JsonTypes::all();
  /// From 'enum' and 'const'.
  std::shared_ptr<const Values> values;
  /// No keyword gives these. They come from negating `values`.
  std::shared_ptr<const Values> excluded;

  std::vector<NumberLimit> number_limits;

  Count length;
  std::vector<regex::Condition> patterns;
  /// From 'format' and 'contentEncoding', with their names.
  std::map<std::string, std::shared_ptr<const regex::Pattern>> formats;

  Count item_count;
  std::vector<const Subschema*> prefix_items;
  const Subschema* items = nullptr;
  bool has_unique_items = false;
  const Subschema* contains = nullptr;
  Count contains_count{.least = 1};
  const Subschema* unevaluated_items = nullptr;

  Count member_count;
  std::map<std::string, const Subschema*, std::less<>> properties;
  /// Whether 'properties' is there, and empty.
  bool lists_no_properties = false;
  std::vector<std::pair<std::shared_ptr<const regex::Pattern>, const Subschema*>> pattern_properties;
  const Subschema* additional_properties = nullptr;
  const Subschema* property_names = nullptr;
  std::set<std::string> required;
  const Subschema* unevaluated_properties = nullptr;

  // The rest apply other subschemas to the same value.

  /// Includes the target of '$ref'.
  std::vector<const Subschema*> all_of;
  std::vector<const Subschema*> any_of;
  std::vector<const Subschema*> one_of;
  const Subschema* negated = nullptr;
  const Subschema* condition = nullptr;
  const Subschema* then = nullptr;
  const Subschema* otherwise = nullptr;
  /// What an object must meet if it has a member of that name.
  std::vector<std::pair<std::string, const Subschema*>> dependents;

  /// Whether it has a keyword of those before `all_of`.
  bool has_assertions() const;
  /// Whether an object may have no members but those of 'properties'.
  bool is_closed() const {
    return additional_properties != nullptr && additional_properties->types.empty() &&
           pattern_properties.empty();
  }
  /// The subschemas of all the applicators, from `all_of` on.
  std::vector<const Subschema*> applied_in_place() const;
};

/// The subschema, and all that it may apply to the same value at any depth.
std::vector<const Subschema*> all_applied_in_place(const Subschema& subschema);

/// Owns subschemas, and numbers them.
class SubschemaStore {
 public:
  explicit SubschemaStore(int first_number = 0) : first_number_(first_number) {}

  Subschema& add(std::string path);
  int next_number() const { return first_number_ + static_cast<int>(all_.size()); }
  std::deque<Subschema>& all() { return all_; }

 private:
  int first_number_;
  std::deque<Subschema> all_;
};

/// How deep subschemas may lie that apply to one value, or that each require the next.
inline constexpr int kMaxSchemaDepth = 200;

/// The path of a member. A long name is cut short.
std::string member_path(std::string_view path, std::string_view name);
[[noreturn]] void refuse_keyword(const Subschema& subschema, std::string_view keyword,
                                 std::string_view reason);

}  // namespace trivet::json_schema
