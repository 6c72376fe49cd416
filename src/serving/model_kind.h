// Tells embedders and rerankers from the models that generate text, by a model's header alone.
#pragma once

#include <cstdint>

#include "files/model_file.h"
#include "serving/catalogue.h"

namespace trivet {

enum class ModelKind : uint8_t { Generator, Embedder, Reranker };

ModelKind kind_of(const ModelFile& file);
/// Reads a model's header only the first time. One that cannot be read counts as a generator, and whoever
/// asks for it learns why. Any thread may call it.
ModelKind kind_of(const LocalModel& model);

}  // namespace trivet
