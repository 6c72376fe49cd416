// Planning a draft model beside its main model.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "engine/options.h"
#include "engine/plan/plan.h"

namespace trivet {

inline constexpr std::string_view kDraftLeftOut =
    "the draft model is left out, since the main model needs its memory; a smaller -c or another -devd may "
    "make room";

/// The arguments of `fit` for one model.
struct FitRequest {
  const Model& model;
  EngineOptions options;
  std::vector<DeviceBudget> devices;
};

struct PlansWithDraft {
  Plan main;
  /// Empty if the draft model is left out. A note of the main plan then says so.
  std::optional<Plan> draft;
};

/// Plans the draft model, and the main model in the memory that is left. A draft model only saves time, so it
/// is left out if it would push the main model's weights off a device, or its context below the usual size.
/// Throws as `fit` does if the main model does not fit even alone.
PlansWithDraft fit_with_draft(const FitRequest& main, const FitRequest& draft, const DeviceBudget& host);

}  // namespace trivet
