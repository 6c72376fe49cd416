#include "serving/draft_head_file.h"

#include <fmt/format.h>

#include "base/log.h"
#include "base/printable.h"
#include "models/import/mtp_block.h"
#include "models/import/open_model.h"

namespace trivet {

void find_draft_head(Model& model) {
  if (!model.can_have_draft_head()) return;
  for (const std::filesystem::path& path : mtp_files_beside(model.file().path)) {
    if (model.draft_head_obstacle().empty()) return;
    try {
      model.read_draft_head(open_model(path));
    } catch (const Error& error) {
      log_info(
          fmt::format("note: {} gives no drafts: {}", printable(path.filename().string()), error.what()));
    }
  }
}

}  // namespace trivet
