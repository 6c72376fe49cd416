#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "text/jinja/dict.h"
#include "text/jinja/object.h"
#include "text/jinja/scope.h"
#include "text/jinja/syntax.h"
#include "text/strings/marked_text.h"

namespace trivet::jinja {

/// One rendering of a template. Statements are run in evaluator.cpp, and expressions evaluated in
/// expressions.cpp.
class Evaluator {
 public:
  /// Throws a Refusal, or an error that starts with the line's number.
  static MarkedText render(const Block& statements, const Dict& variables);

  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;

 private:
  Evaluator() = default;
  ~Evaluator();

  SharedScope make_globals(const Dict& variables);
  void count_step();

  MarkedText capture(const Block& statements, const SharedScope& scope);
  Flow run(const Block& statements, const SharedScope& scope);
  Flow run(const Output& output, const SharedScope& scope);
  Flow run(const Assignment& assignment, const SharedScope& scope);
  Flow run(const If& choice, const SharedScope& scope);
  Flow run(const For& loop, const SharedScope& scope);
  Flow run(const With& with, const SharedScope& scope);
  static Flow run(Flow flow, const SharedScope& /*scope*/) { return flow; }
  List loop_items(const For& loop, const SharedScope& scope);

  Value evaluate(const Expression& expression, const SharedScope& scope);
  List evaluate_operands(const Expression& expression, const SharedScope& scope);
  Value evaluate_call(const Expression& call, const SharedScope& scope);
  Value evaluate_chain(const Expression& chain, const SharedScope& scope);
  bool evaluate_comparison(const Expression& chain, const SharedScope& scope);
  Value define_macro(const Expression& macro, const SharedScope& scope);
  Value call_macro(const Expression& macro, const SharedScope& home, const Arguments& arguments);

  MarkedText output_;
  /// Namespaces can hold each other, so they are emptied when the rendering ends.
  std::vector<std::shared_ptr<Namespace>> namespaces_;
  int64_t steps_ = 0;
  int depth_ = 0;
  int line_ = 1;
};

}  // namespace trivet::jinja
