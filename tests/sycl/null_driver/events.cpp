// scripts/current-compilers preloads this. Without a GPU, Intel's driver completes no event, and a poll would
// not end.
#include <dlfcn.h>
#include <ur_api.h>

extern "C" ur_result_t urEventGetInfo(ur_event_handle_t event, ur_event_info_t property, size_t size,
                                      void* value, size_t* written) {
  // The loader comes with the SYCL module, outside the scope that RTLD_NEXT searches.
  static const auto original = reinterpret_cast<decltype(&urEventGetInfo)>(
      dlsym(dlopen("libur_loader.so.0", RTLD_LAZY | RTLD_NOLOAD), "urEventGetInfo"));
  const ur_result_t result = original(event, property, size, value, written);
  if (property == UR_EVENT_INFO_COMMAND_EXECUTION_STATUS && value != nullptr)
    *static_cast<ur_event_status_t*>(value) = UR_EVENT_STATUS_COMPLETE;
  return result;
}
