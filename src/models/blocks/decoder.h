// The two ends of a decoder-only language model.
#pragma once

#include "models/network.h"

namespace trivet {

/// The usual network around some layers: a token embedding before them, and after them a norm and the output
/// matrix. With an empty `final_norm`, there is no norm.
Network decoder(const Hyperparameters& sizes, BlockBuilder layer,
                std::string_view final_norm = "output_norm");

}  // namespace trivet
