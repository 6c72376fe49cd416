#pragma once

#include <CLI/CLI.hpp>

#include "server/access.h"

namespace trivet {

/// Adds the flags for who may use a server. `command` keeps a reference to the rules.
void add_access_flags(CLI::App& command, AccessRules& access);

}  // namespace trivet
