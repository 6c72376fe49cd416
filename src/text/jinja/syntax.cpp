#include "text/jinja/syntax.h"

#include <algorithm>
#include <utility>

#include "text/jinja/limits.h"

namespace trivet::jinja {

void Expression::add(Expression operand, std::string label) {
  height = std::max(height, operand.height + 1);
  check_nesting(height);
  operands.push_back(std::move(operand));
  labels.push_back(std::move(label));
}

}  // namespace trivet::jinja
