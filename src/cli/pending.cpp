// Lets the program link until these two functions have their own files.
#include "base/fail.h"
#include "format/hf_tokenizer.h"
#include "format/hub.h"

namespace trivet {
#ifdef TRIVET_PENDING_hub
std::filesystem::path fetch_model(std::string_view, const Progress&) { fail("-hf is not built yet"); }
#endif
#ifdef TRIVET_PENDING_hf_tokenizer
void read_hf_tokenizer(const std::filesystem::path&, int64_t, Metadata&) {}
#endif
}  // namespace trivet
