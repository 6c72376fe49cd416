#pragma once

#include <memory>
#include <string>

#include "text/grammar/regex/pattern.h"

namespace trivet::json_schema {

/// The strings of a 'format'. Null for one that is only an annotation here, such as "password".
std::shared_ptr<const regex::Pattern> pattern_of_format(const std::string& format);

}  // namespace trivet::json_schema
