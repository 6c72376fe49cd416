#include "text/jinja/globals.h"

#include <ctime>

#include "text/jinja/access.h"
#include "text/jinja/limits.h"
#include "text/jinja/object.h"
#include "text/jinja/printing.h"

namespace trivet::jinja {
namespace {

Value range(const Arguments& arguments) {
  const auto [first, second, third] = arguments.bind("start", "stop", "step");
  const int64_t stop = (second.is_given() ? second : first).integer();
  const int64_t step = third.given_or(int64_t{1}).integer();
  if (step == 0) fail("a range's step is zero");
  List numbers;
  for (int64_t i = second.is_given() ? first.integer() : 0; step > 0 ? i < stop : i > stop;) {
    if (std::ssize(numbers) == kMaxRange) fail("a range is longer than {}", kMaxRange);
    numbers.emplace_back(i);
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return numbers;
}

Value raise_exception(const Arguments& arguments) {
  throw Refusal(to_text(arguments.only("message")).bytes());
}

Value strftime_now(const Arguments& arguments) { return format_now(arguments.only("format").text()); }

}  // namespace

MarkedText format_now(const MarkedText& format) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  // No field's text is over 32 times as long as its name.
  const size_t room = 32 * format.size() + 1;
  check_size(room);
  spend_on_characters(room);
  std::string text(room, '\0');
  text.resize(std::strftime(text.data(), text.size(), format.bytes().c_str(), &local));
  return MarkedText(text, format.has_quoted());
}

const Dict& global_functions() {
  static const Dict kFunctions = [] {
    Dict functions;
    functions.set("dict", make_function(make_dict));
    functions.set("range", make_function(range));
    functions.set("raise_exception", make_function(raise_exception));
    functions.set("strftime_now", make_function(strftime_now));
    return functions;
  }();
  return kFunctions;
}

Dict make_dict(const Arguments& arguments) {
  Dict dict;
  for (const Value& source : arguments.positional) {
    for (const Value& pair : source.is_dict() ? source.dict().items() : iterate(source)) {
      if (pair.list().size() != 2) pair.reject("a key and a value");
      dict.set(pair.list()[0], pair.list()[1]);
    }
  }
  for (const auto& [name, value] : arguments.named) dict.set(name, value);
  return dict;
}

}  // namespace trivet::jinja
