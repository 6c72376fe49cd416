#pragma once

#include "engine/options.h"
#include "models/model.h"

namespace trivet {

/// For an embedder or a reranker, the options with which its engine takes many texts in a step. A stated
/// `context` becomes the limit of a text. For any other model, the options as they are.
EngineOptions with_pooling_options(const Model& model, EngineOptions options);

}  // namespace trivet
