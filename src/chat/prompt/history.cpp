#include "chat/prompt/history.h"

#include <utility>

namespace trivet {

History apply_fixups(History history, Fixups fixups, const Dialect& dialect) {
  history = pair_calls(std::move(history), fixups);
  inline_calls(history, fixups, dialect);
  history = merge_turns(std::move(history), fixups);
  history = split_calls(std::move(history), fixups);
  return fill_turns(std::move(history), fixups);
}

}  // namespace trivet
