#pragma once

#include <filesystem>

#include "base/log.h"
#include "hub/repository.h"

namespace trivet::hub {

/// Downloads `file` to `blob`, which appears only when its hash is right. Carries on from the bytes that
/// an earlier attempt left in BLOB.incomplete. The caller holds the blob's lock.
void download_blob(const Repository& repository, const RemoteFile& file, const std::filesystem::path& blob,
                   const Progress& progress);

}  // namespace trivet::hub
