// The decoded tiles of all requests in the process, within one budget.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "image/image.h"

namespace trivet {

using SharedTiles = std::shared_ptr<const std::vector<Image>>;

/// The tiles that were lately made under this key, as a chat sends its images again with each turn; or else
/// those of `make`, which take `bytes`. Throws std::bad_alloc if too many are in use. Any thread may call it.
SharedTiles find_or_make_tiles(const std::string& key, size_t bytes,
                               const std::function<std::vector<Image>()>& make);

}  // namespace trivet
