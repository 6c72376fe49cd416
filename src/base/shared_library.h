#pragma once

#include <filesystem>

namespace trivet {

/// Loads a shared library and gives the address of one of its symbols. The library stays loaded, because
/// GPU runtimes do not survive being unloaded.
void* load_symbol(const std::filesystem::path& library, const char* symbol);

}  // namespace trivet
