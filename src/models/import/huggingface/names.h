#pragma once

#include "files/model_file.h"
#include "models/import/huggingface/config.h"

namespace trivet {

/// Gives the text model's tensors GGUF's names, and drops the others. Throws for one that the class does not
/// have.
void rename_hf_tensors(const HfConfig& config, ModelFile& model);

}  // namespace trivet
