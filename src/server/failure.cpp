#include "server/failure.h"

#include <new>

#include "chat/prompt/prompt_limit.h"
#include "generation/scheduler.h"
#include "serving/catalogue.h"
#include "text/json/fields.h"

namespace trivet {

Failure Failure::of_request(const std::exception_ptr& thrown, std::string_view prompt_field) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Unavailable& error) {
    return {503, error.what()};
  } catch (const PromptTooLong& error) {
    return {400, error.what(), std::string(prompt_field), "context_length_exceeded"};
  } catch (const UnknownModel& error) {
    return {404, error.what(), "model", "model_not_found"};
  } catch (const FieldError& error) {
    return {400, error.what(), error.field()};
  } catch (const Error& error) {
    return {400, error.what()};
  } catch (const std::exception&) {
    return of_reply(thrown);
  }
}

Failure Failure::of_reply(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const std::bad_alloc&) {
    return {503, "the server has no memory left for this request"};
  } catch (const std::exception& error) {
    return {500, error.what()};
  }
}

}  // namespace trivet
