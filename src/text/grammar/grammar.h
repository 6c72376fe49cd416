#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/work_budget.h"
#include "text/grammar/count.h"

namespace trivet {

using ByteSet = std::bitset<256>;

ByteSet byte_range(uint8_t first, uint8_t last);
ByteSet bytes_in(std::string_view members);

/// A deterministic automaton over bytes, for what would take too many rules: a pattern, or a range of
/// numbers.
class Automaton {
 public:
  /// All zeros at the start.
  using State = std::array<int32_t, 4>;

  virtual ~Automaton() = default;

  /// None if no accepted text goes on with this byte.
  virtual std::optional<State> next(const State& state, uint8_t byte) = 0;
  virtual bool is_complete(const State& state) = 0;
};

/// A semantic predicate on the text so far, for what no context-free rule can express. It consumes no bytes.
struct Guard {
  /// What is wrong with `text`, or none. Its first `settled` bytes are the same in all later calls.
  std::function<std::optional<std::string>(std::string_view text, size_t settled)> fault;
  /// Whether tokens that fail it are masked. Otherwise the reply fails when the model chooses one.
  bool masks_tokens = false;
};

/// A context-free grammar over bytes. Each call adds a rule, and gives its number.
class Grammar {
 public:
  using Rule = int;
  static constexpr int kUnlimited = Count::kUnlimited;

  struct Sequence {
    std::vector<Rule> parts;
  };
  struct Choice {
    std::vector<Rule> parts;
    /// Whether it came from open_choice(), and so may be recursive.
    bool is_open = false;
  };
  struct Repeat {
    Rule part;
    Count count;
  };
  /// Members in any order, each at most once. The matcher remembers which have come.
  struct AnyOrder {
    /// The first `required` of them must all come.
    std::vector<Rule> members;
    int required = 0;
    /// Any number of these may come among them.
    std::optional<Rule> other;
    /// How many others may come while a required member is missing.
    int early_others = 0;
    Rule before_first;
    Rule separator;
    /// The allowed number of members and others together.
    Count count;
  };
  using Node = std::variant<ByteSet, Sequence, Choice, Repeat, AnyOrder, std::shared_ptr<Automaton>, Guard>;

  Grammar();

  const Node& operator[](Rule rule) const { return nodes_[rule]; }

  Rule byte(const ByteSet& bytes) { return add(bytes); }
  Rule sequence(std::vector<Rule> parts) { return add(Sequence{std::move(parts)}); }
  Rule choice(std::vector<Rule> parts) { return add(Choice{std::move(parts)}); }
  Rule repeat(Rule part, int least, int most = kUnlimited) { return add(Repeat{part, {least, most}}); }
  Rule optional(Rule part) { return repeat(part, 0, 1); }
  Rule nothing() { return sequence({}); }
  Rule literal(std::string_view text);
  Rule any_order(AnyOrder members) { return add(std::move(members)); }
  Rule automaton(std::shared_ptr<Automaton> reader) { return add(std::move(reader)); }
  Rule guard(Guard condition) { return add(std::move(condition)); }
  /// Any text without control tokens up to the first `marker`, whose first byte does not occur in it again,
  /// and then `rest`. With `may_end`, the text may also stop before any marker.
  Rule until(std::string_view marker, Rule rest, bool may_end = false);

  /// For recursive rules: an empty choice, which gets its alternatives later.
  Rule open_choice() { return add(Choice{.is_open = true}); }
  void add_alternative(Rule open, Rule part) { std::get<Choice>(nodes_[open]).parts.push_back(part); }

 private:
  Rule add(Node node);

  /// Starts with a rule for each byte, whose number is that byte.
  std::vector<Node> nodes_;
};

/// For reading a request's schemas and building its grammar.
inline Budget schema_budget() { return {"the schema", 10'000'000}; }

/// No UTF-8 text has this byte. In a grammar it starts the spelling of a control token.
inline constexpr char kControlMark = '\xFF';

}  // namespace trivet
