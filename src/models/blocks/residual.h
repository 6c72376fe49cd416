// Blocks that add a sublayer's result to the residual stream.
#pragma once

#include <concepts>
#include <memory>
#include <utility>

#include "models/block.h"

namespace trivet {

/// A function of Pass::hidden, such as attention or a feed-forward network. In a row split it has a shard of
/// the weights, and gives that shard's term of the result.
template <class F>
concept Sublayer = requires(const F& sublayer, const Pass& pass, Destination out) {
  sublayer.forward(pass, out);
  { F::kMixesTokens } -> std::convertible_to<bool>;
};

/// hidden += f(hidden)
template <Sublayer F>
class Residual final : public Block {
 public:
  explicit Residual(F sublayer) : sublayer_(std::move(sublayer)) {}

  void forward(const Pass& pass) const override { sublayer_.forward(pass, pass.part_of(stream(pass))); }
  std::optional<Destination> sum_destination(const Pass& pass) const override { return stream(pass); }
  bool mixes_tokens() const override { return F::kMixesTokens; }

 private:
  static Destination stream(const Pass& pass) { return {pass.hidden, /*accumulate=*/true}; }

  F sublayer_;
};

template <Sublayer F>
BlockPtr residual(F sublayer) {
  return std::make_shared<Residual<F>>(std::move(sublayer));
}

}  // namespace trivet
