// What a sentence-transformers folder has besides its transformer.
#pragma once

#include "files/model_file.h"

namespace trivet {

/// If the model's folder has a modules.json, sets the pooling and the limit of a text, and adds the matrices
/// of its Dense modules. Throws for a module or a setting that Trivet would not honour.
void read_sentence_transformers(ModelFile& model);

}  // namespace trivet
