// The end of an embedder's or a reranker's network.
#pragma once

#include <optional>
#include <string_view>

#include "models/network.h"
#include "models/settings/model_source.h"

namespace trivet {

/// What the file's `pooling_type` or its ranking head asks for, if anything. A ranking head reads the token
/// `ranked`.
std::optional<Pooling> read_pooling(const ModelSource& source, Pooling::Tokens ranked);
/// The same for an architecture that cannot generate text. Throws if the file asks for none.
Pooling read_encoder_pooling(const ModelSource& source);

/// Replaces the network's heads by one for Output::Embedding: the RMS norm `final_norm` unless that is empty,
/// and then the matrices that the file has for the task.
void end_with_pooling(Network& network, const ModelSource& source, const Pooling& pooling,
                      std::string_view final_norm);

}  // namespace trivet
