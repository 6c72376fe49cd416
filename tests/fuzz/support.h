// What the targets share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>

#include "base/work_budget.h"

namespace trivet::fuzz {

/// Aborts unless the property holds.
void require(bool holds, std::string_view promise);

/// False if `work` throws an Error.
bool succeeds(const std::function<void()>& work);

/// Consumes the input up to its next form feed.
std::string_view take_section(std::string_view& input);

/// Consumes a byte of the input, and gives a number below `count`. A digit gives its value.
size_t take_choice(std::string_view& input, size_t count);

/// Far below the product's limits, so that an input which is slow has found work that nothing counts.
inline Budget small_budget() { return {"the input", 100'000, 16 << 20}; }

/// An empty folder, which is the same at each call.
std::filesystem::path fresh_folder();

/// Writes no file if there are no bytes. The zeros after them take no room.
void write_file(const std::filesystem::path& path, std::string_view bytes, uint64_t zeros = 0);

}  // namespace trivet::fuzz
