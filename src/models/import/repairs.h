// The families' repairs of files from other converters, and the edits that those have in common.
#pragma once

#include <string>
#include <string_view>

#include "files/model_file.h"

namespace trivet {

/// Applies the repairs that the registry has for the file's architecture.
void apply_repairs(ModelFile& model);

/// Does nothing if the key is absent.
void rename_key(Metadata& metadata, const std::string& from, std::string to);
/// Also renames the keys that start with the architecture's name.
void rename_architecture(ModelFile& model, const std::string& name);
/// Renames the tensors whose names end in `from`.
void rename_endings(ModelFile& model, std::string_view from, std::string_view to);
/// Ollama has its own name for `expert_weights_norm`, and may leave the experts' widths to their tensors.
void repair_expert_keys(ModelFile& model);

}  // namespace trivet
