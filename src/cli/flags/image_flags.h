#pragma once

#include <CLI/CLI.hpp>
#include <filesystem>
#include <string>

#include "engine/options.h"
#include "image/tiling.h"
#include "serving/image_links.h"
#include "serving/library/towers.h"

namespace trivet {

/// --mmproj and its kin. `command` keeps references to the other arguments, here and below.
void add_tower_flags(CLI::App& command, TowerOptions& tower, EngineOptions& engine);

void add_image_link_flags(CLI::App& command, ImageLinks& links);

/// For --image. Throws if the model has no vision tower.
const ImageFormat& required_image_format(const Model& model);

/// Whether a file starts as a PNG, JPEG or WebP file does.
bool is_image_file(const std::filesystem::path& path);
/// An image file as a data URL. Throws, with the file's name, unless its header can be read.
std::string read_image_file(const std::filesystem::path& path);

}  // namespace trivet
