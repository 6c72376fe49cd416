#pragma once

#include "files/model_file.h"

namespace trivet {

/// The model without what plain text generation has no use for: a vision tower, and the blocks of
/// multi-token prediction (MTP). Its matrices have their sibling scales folded in, and its tensors are
/// indexed. Throws if the file is no whole model, or has a foreign key that changes the arithmetic.
ModelFile text_model(ModelFile model);

}  // namespace trivet
