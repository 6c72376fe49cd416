#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "text/jinja/value.h"

// A parsed template.
namespace trivet::jinja {

struct Statement;
using Block = std::vector<Statement>;

struct Expression {
  enum class Kind : uint8_t {
    Literal,      ///< `value`
    Variable,     ///< `name`
    NewList,      ///< the operands
    Tuple,        ///< the operands
    NewDict,      ///< key, value, key, value...
    Attribute,    ///< subject.`name`
    Item,         ///< subject, key
    Slice,        ///< subject, start, stop, step
    Call,         ///< function, then arguments, labelled with a keyword, "*", "**" or nothing
    Filter,       ///< as a call, of the filter `name` on a subject
    Test,         ///< as a call, of the test `name` on a subject
    Not,          ///< one operand
    Sign,         ///< one operand, after the sign `name`
    Logic,        ///< the operands, each but the first labelled "and" or "or"
    Arithmetic,   ///< the same, with arithmetic operators
    Comparison,   ///< the same, with comparisons
    Conditional,  ///< value, condition, other value
    Capture,      ///< the output of `body`
    Macro,        ///< `name`, `body`, and the defaults of the parameters that label them
  };

  Kind kind = Kind::Literal;
  std::string name;
  Value value;
  std::vector<Expression> operands;
  /// One for each operand.
  std::vector<std::string> labels;
  std::shared_ptr<const Block> body;
  int height = 0;

  /// Appends an operand. Throws if that makes the tree too deep.
  void add(Expression operand, std::string label = "");
};

struct Output {
  Expression value;
};

struct Assignment {
  /// A variable, a tuple of targets, or a namespace's attribute.
  Expression target;
  Expression value;
};

struct If {
  struct Branch {
    Expression condition;
    Block body;
  };
  std::vector<Branch> branches;
};

struct For {
  Expression target;
  Expression items;
  std::optional<Expression> condition;
  Block body;
  Block otherwise;
};

struct With {
  std::vector<Assignment> assignments;
  Block body;
};

/// How a block ends: at its end, or at a loop control.
enum class Flow : uint8_t { Onward, Break, Continue };

struct Statement {
  int line;
  std::variant<Output, Assignment, If, For, With, Flow> action;
};

}  // namespace trivet::jinja
