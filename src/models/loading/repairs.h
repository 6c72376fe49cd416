// Edits that the families' repairs have in common.
#pragma once

#include <string>
#include <string_view>

#include "files/model_file.h"

namespace trivet {

/// Does nothing if the key is absent.
void rename_key(Metadata& metadata, const std::string& from, std::string to);
/// Also renames the keys that start with the architecture's name.
void rename_architecture(ModelFile& model, const std::string& name);
/// Renames the tensors whose names end in `from`.
void rename_endings(ModelFile& model, std::string_view from, std::string_view to);
/// Ollama has its own name for `expert_weights_norm`, and may leave the experts' widths to their tensors.
void repair_expert_keys(ModelFile& model);

}  // namespace trivet
