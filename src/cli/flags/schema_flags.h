#pragma once

#include <CLI/CLI.hpp>
#include <memory>

#include "text/json/json.h"

namespace trivet {

/// Declares --json-schema and --json-schema-file. `command` keeps a reference to `schema`.
void add_schema_flags(CLI::App& command, std::shared_ptr<const Json>& schema);

}  // namespace trivet
