#include "chat/prompt/history.h"

#include <utility>

namespace trivet {

History mend_history(History history, Mends mends, const Dialect& dialect) {
  history = pair_calls(std::move(history), mends);
  inline_calls(history, mends, dialect);
  history = merge_turns(std::move(history), mends);
  history = split_calls(std::move(history), mends);
  return fill_turns(std::move(history), mends);
}

}  // namespace trivet
