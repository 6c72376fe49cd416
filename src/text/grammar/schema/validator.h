#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/grammar/regex/dfa.h"
#include "text/grammar/schema/subschema.h"

namespace trivet::json_schema {

/// Checks whole values by every keyword. Its work counts against the thread's budgets. It knows arrays
/// and objects by their address, so they must outlive it.
class Validator {
 public:
  /// Which part of the value breaks which keyword, or none.
  std::optional<std::string> fault(const Subschema& subschema, const Json& value);
  bool accepts(const Subschema& subschema, const Json& value) { return !check(subschema, value, nullptr); }

  /// Those of 'properties', 'patternProperties' and 'additionalProperties' that apply to a member.
  std::vector<const Subschema*> schemas_of_member(const Subschema& object, const std::string& name);
  /// Whether the formats count. One that no string can meet beside the subschema's own pattern does not: Zod
  /// has written "time" beside a pattern without the offset that this format demands.
  bool asserts_formats(const Subschema& subschema);

 private:
  struct Fault {
    std::string reason;
    /// From the value that was checked, as in ".items[2]".
    std::string path;
  };
  using Verdict = std::optional<Fault>;
  /// The members or items of a value that some keyword has looked at, for 'unevaluated...'.
  using Evaluated = std::set<const Json*>;

  Verdict check(const Subschema& subschema, const Json& value, Evaluated* evaluated);
  Verdict check_assertions(const Subschema& subschema, const Json& value, Evaluated* evaluated);
  Verdict check_string(const Subschema& subschema, const std::string& text);
  Verdict check_array(const Subschema& subschema, const Json& array, Evaluated* evaluated);
  Verdict check_object(const Subschema& subschema, const Json& object, Evaluated* evaluated);
  Verdict check_applicators(const Subschema& subschema, const Json& value, Evaluated* evaluated);
  Verdict check_unevaluated(const Subschema& subschema, const Json& value, Evaluated& evaluated);
  bool matches(const std::shared_ptr<const regex::Pattern>& pattern, std::string_view text);

  std::map<std::shared_ptr<const regex::Pattern>, regex::Dfa> automata_;
  std::map<const Subschema*, bool> asserts_formats_;
  /// Memoized results for arrays and objects under alternatives, which would otherwise be checked again at
  /// each level.
  std::map<std::pair<const Subschema*, const Json*>, Verdict> verdicts_;
  int depth_ = 0;
};

}  // namespace trivet::json_schema
