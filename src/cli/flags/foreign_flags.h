#pragma once

#include <span>

namespace trivet {

/// After wrong usage: says what to do about each of the arguments that is a flag of llama.cpp's alone.
void advise_on_foreign_flags(std::span<char* const> arguments);

}  // namespace trivet
