#pragma once

#include "base/error.h"
#include "text/jinja/arguments.h"
#include "text/jinja/dict.h"

namespace trivet::jinja {

/// What `raise_exception` throws: the template's own objection to its input.
class Refusal : public Error {
 public:
  using Error::Error;
};

/// The functions that every template can call, but for `namespace`, which belongs to a rendering.
const Dict& global_functions();

/// The local time, as `strftime` writes it.
MarkedText format_now(const MarkedText& format);

/// Python's dict(...).
Dict make_dict(const Arguments& arguments);

}  // namespace trivet::jinja
