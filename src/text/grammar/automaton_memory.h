#pragma once

#include <cstddef>

namespace trivet {

/// The approximate bytes that lazily built automata have allocated on this thread. They keep that memory
/// until the reply ends, so the grammar filter adds up the growth during its calls, and limits it.
inline thread_local size_t automaton_bytes = 0;

}  // namespace trivet
