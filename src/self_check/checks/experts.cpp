#include "self_check/checks/experts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <list>

#include "ops/reference/experts.h"
#include "self_check/harness/op_harness.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {
namespace {

/// Gives two copies of an op their operands: on the host for the reference, and on the device.
class MirroredOperands {
 public:
  MirroredOperands(Device& device, Stream& stream) : harness_(device, stream) {}

  OpHarness& harness() { return harness_; }

  template <class T>
  void place(const std::vector<T>& values, const T*& on_host, const T*& on_device) {
    if (values.empty()) return;
    const auto bytes = std::as_bytes(std::span(values));
    on_host = reinterpret_cast<const T*>(kept_.emplace_back(bytes.begin(), bytes.end()).data());
    on_device = harness_.input(values).data();
  }

  void place(StoredMatrix stored, Matrix& on_host, Matrix& on_device) {
    on_device = harness_.input(stored);
    on_host = stored.view();
    kept_.push_back(std::move(stored.bytes));
  }

 private:
  OpHarness harness_;
  std::list<std::vector<std::byte>> kept_;
};

void place_router(const RouteCase& test, MirroredOperands& operands, RouteOp& host, RouteOp& device,
                  Random& random) {
  const float deviation = test.deviation / std::sqrt(static_cast<float>(test.width));
  operands.place(random.rows(test.tokens, test.width, test.edit), host.x, device.x);
  operands.place(random.gains(test.norm ? test.width : 0), host.norm.weight, device.norm.weight);
  operands.place(random.normals(size_t{1} * test.experts * test.width, deviation), host.router,
                 device.router);
  operands.place(random.normals(test.bias ? test.experts : 0), host.bias, device.bias);
  operands.place(random.normals(test.choice_bias ? test.experts : 0, 0.2F), host.choice_bias,
                 device.choice_bias);
  operands.place(random.normals(test.shared_gate ? test.width : 0, deviation), host.shared_gate,
                 device.shared_gate);
  operands.place(random.gains(test.router_norm ? test.width : 0), host.router_norm_weight,
                 device.router_norm_weight);
  operands.place(random.gains(test.expert_scales ? test.experts : 0), host.expert_scales,
                 device.expert_scales);
  if (!test.table) return;
  std::vector<float> table(size_t{1} * host.vocabulary * test.chosen);
  for (float& entry : table) entry = static_cast<float>(random.below(test.experts));
  std::vector<int32_t> ids(test.tokens);
  for (int32_t& id : ids) id = random.below(host.vocabulary);
  operands.place(table, host.table, device.table);
  operands.place(ids, host.token_ids, device.token_ids);
}

/// The experts that a token chose. Throws unless the reference allows them; for a non-finite input, any valid
/// ones pass.
std::vector<int> checked_experts(const reference::TokenRoute& route, std::span<const ExpertChoice> choices,
                                 const RouteOp& op, const std::string& shape) {
  const bool is_finite = std::ranges::all_of(
      route.normalized(), [](const reference::Estimate& x) { return std::isfinite(x.value); });
  std::vector<int> experts;
  for (int place = 0; place < op.chosen; ++place) {
    const int expert = choices[place].expert;
    const bool repeats = op.table == nullptr && std::ranges::count(experts, expert) > 0;
    if (repeats || expert < 0 || expert >= op.experts || (is_finite && !route.allows(place, expert))) {
      throw WrongResult(
          fmt::format("choice {} is expert {}, not {} ({})", place, expert, route.experts()[place], shape));
    }
    experts.push_back(expert);
  }
  return experts;
}

void place_bank(const MixCase& test, const BankShape& shape, MirroredOperands& operands, ExpertBank& host,
                ExpertBank& device, Random& random) {
  device = host;
  const auto place = [&](ExpertMatrices ExpertBank::*which, TensorType type, int rows, int columns) {
    const int all_rows = (host.count - 1) * round_up(rows, Layout::kRowGroup) + rows;
    operands.place(random.matrix(type, all_rows, columns), (host.*which).first, (device.*which).first);
    (host.*which).first.rows = (device.*which).first.rows = rows;
    operands.place(random.normals(test.bias ? host.count * rows : 0), (host.*which).bias,
                   (device.*which).bias);
  };
  if (host.count == 0) return;
  place(&ExpertBank::gate, shape.gate, shape.hidden, test.width);
  if (shape.is_gated) place(&ExpertBank::up, shape.up, shape.hidden, test.width);
  place(&ExpertBank::down, shape.down, test.width, shape.hidden);
}

void place_mix(const MixCase& test, MirroredOperands& operands, MixExpertsOp& host, MixExpertsOp& device,
               Random& random) {
  std::vector<ExpertChoice> choices(size_t{1} * test.tokens * test.chosen);
  for (ExpertChoice& choice : choices)
    choice = {random.below(std::min(test.experts, test.choosable)), random.uniform(0.1F, 1)};
  operands.place(choices, host.choices, device.choices);
  operands.place(random.rows(test.tokens, test.width, test.edit), host.x, device.x);
  operands.place(random.gains(test.weighs_shared ? test.tokens : 0), host.shared_weights,
                 device.shared_weights);
  host.routed = {.first = test.absent_before, .count = test.experts - test.absent_before - test.absent_after};
  host.shared = {.count = test.shared ? 1 : 0};
  place_bank(test, test.routed, operands, host.routed, device.routed, random);
  place_bank(test, test.shared.value_or(BankShape{}), operands, host.shared, device.shared, random);
}

std::string describe_experts(const MixCase& test) {
  return fmt::format("{} tokens, {} of {} experts, {} by {}, {} {} {}{}", test.tokens, test.chosen,
                     test.experts, test.width, test.routed.hidden, type_info(test.routed.gate).name,
                     test.routed.is_gated ? type_info(test.routed.up).name : "ungated",
                     type_info(test.routed.down).name, test.shared ? ", one shared" : "");
}

}  // namespace

void check_route(Device& device, Stream& stream, const RouteCase& test, Random& random) {
  RouteOp host{.tokens = test.tokens,
               .width = test.width,
               .norm = {.epsilon = 1e-5F},
               .experts = test.experts,
               .chosen = test.chosen,
               .logit_scale = test.router_norm ? 0.7F : 1,
               .routing = test.routing,
               .vocabulary = 11};
  RouteOp op = host;
  MirroredOperands operands(device, stream);
  place_router(test, operands, host, op, random);
  OpHarness& harness = operands.harness();
  const auto normalized = harness.output(std::vector<float>(size_t{1} * test.tokens * test.width, NAN));
  const auto choices =
      harness.output(std::vector<ExpertChoice>(size_t{1} * test.tokens * test.chosen, {-1, NAN}));
  const auto shared_weights = harness.output(std::vector<float>(test.tokens, 0));
  op.normalized = normalized.data();
  op.choices = choices.data();
  op.shared_weights = shared_weights.data();
  op.scratch = operands.harness().scratch(
      expert_scratch_bytes({test.tokens, test.width, 1, test.experts, test.chosen}));
  harness.ops().experts().route(op);

  const std::string shape = fmt::format("{} tokens, {} columns, {} of {} experts", test.tokens, test.width,
                                        test.chosen, test.experts);
  const std::vector<ExpertChoice> found = harness.download(choices);
  reference::Row inputs;
  reference::Row weights;
  reference::Row shared;
  for (int token = 0; token < test.tokens; ++token) {
    const reference::TokenRoute route(host, token);
    const auto own = std::span(found).subspan(size_t{1} * token * test.chosen, test.chosen);
    reference::append(inputs, route.normalized());
    reference::append(weights, route.weights(checked_experts(route, own, host, shape)));
    shared.push_back(test.shared_gate ? route.shared_weight() : reference::Estimate{});
  }
  std::vector<float> found_weights(found.size());
  std::ranges::transform(found, found_weights.begin(), &ExpertChoice::weight);
  require_match(harness.download(normalized), inputs, test.width, "the normalized input; " + shape);
  require_match(found_weights, weights, test.chosen, "the weights; " + shape);
  require_match(harness.download(shared_weights), shared, 1, "the shared expert's weight; " + shape);
}

void check_mix(Device& device, Stream& stream, const MixCase& test, Random& random) {
  MixExpertsOp host{.tokens = test.tokens,
                    .width = test.width,
                    .experts = test.experts,
                    .chosen = test.chosen,
                    .activation = test.activation,
                    .accumulate = test.accumulate};
  MixExpertsOp op = host;
  MirroredOperands operands(device, stream);
  place_mix(test, operands, host, op, random);
  std::vector<float> earlier = random.normals(size_t{1} * test.tokens * test.width);
  if (!test.accumulate) std::ranges::fill(earlier, NAN);
  host.out = earlier.data();
  const int hidden = std::max(test.routed.hidden, host.shared.hidden());
  op.scratch = operands.harness().scratch(
      expert_scratch_bytes({test.tokens, test.width, hidden, test.experts, test.chosen}));
  op.staging = {operands.harness().scratch(test.staging_bytes), test.staging_bytes};

  const auto run = [&] {
    const DeviceArray<float> out = operands.harness().output(earlier);
    op.out = out.data();
    operands.harness().ops().experts().mix(op);
    return operands.harness().download(out);
  };
  const std::vector<float> first = run();
  require_match(first, reference::mix_experts(host), test.width, describe_experts(test));
  if (!std::ranges::equal(std::as_bytes(std::span(first)), std::as_bytes(std::span<const float>(run()))))
    throw WrongResult(fmt::format("a second run gave other bits ({})", describe_experts(test)));
}

}  // namespace trivet
