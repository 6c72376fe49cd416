#pragma once

#include <filesystem>

namespace trivet {

/// Loads a shared library and gives the address of one of its symbols. The library stays loaded, because
/// GPU runtimes do not survive being unloaded. What one of our modules logs goes to the caller's log.
void* load_symbol(const std::filesystem::path& library, const char* symbol);

/// The program or the shared library in which `address` lies, with links resolved.
std::filesystem::path file_holding(const void* address);

}  // namespace trivet
