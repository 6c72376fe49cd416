#pragma once

#include <string>

#include "serving/pool/pool_status.h"

namespace trivet {

/// The pool's figures in Prometheus's text format. With `labels_models`, each model's have its name as a
/// label.
std::string prometheus_text(const PoolStatus& pool, bool labels_models);

}  // namespace trivet
