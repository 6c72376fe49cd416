#pragma once

#include <span>

#include "text/jinja/arguments.h"

namespace trivet::jinja {

std::span<const NamedBuiltin> string_methods();

}  // namespace trivet::jinja
