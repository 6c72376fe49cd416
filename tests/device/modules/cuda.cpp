// A backend from another release. Calling into it would crash.

#include "device/backend.h"

const trivet::Backend* trivet_backend() {
  static constexpr trivet::Backend kBackend{trivet::kBackendVersion + 1, nullptr};
  return &kBackend;
}
