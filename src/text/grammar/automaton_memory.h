#pragma once

#include <cstddef>

namespace trivet {

/// Roughly the bytes that lazily built automata have added on this thread. They keep them to the end of their
/// reply, and a schema may have any number of them, so the filter adds up how this changes during its calls.
inline thread_local size_t automaton_bytes = 0;

}  // namespace trivet
