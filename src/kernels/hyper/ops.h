// The hyper-connection ops of a GPU: which kernels run, and in which form.
#pragma once

#include <memory>

#include "kernels/hyper/collapse.h"
#include "kernels/hyper/gated_streams.h"
#include "kernels/hyper/product.h"

namespace trivet::kernels {
namespace hyper {

/// Whether the shape and the arrays' alignment allow the fast form, FourStreams.
template <class... Value>
bool is_tuned(const HyperShape& shape, const Value*... arrays) {
  return shape.count == 4 && shape.width % 8 == 0 && (reinterpret_cast<uintptr_t>(arrays) | ...) % 16 == 0;
}

inline bool is_tuned(const HyperShape& shape, const void* streams, const HyperUpdate& update) {
  return is_tuned(shape, streams, update.x, update.post, update.comb, update.out);
}

template <Thread T>
class PortableOps : public HyperOps {
 public:
  explicit PortableOps(Queue& queue) : queue_(queue) {}

 protected:
  void queue_pre(const HyperPreOp& given) override {
    const HyperPreOp op = given.weights != nullptr ? queue_sums(given) : given;
    with_form(op.shape, is_tuned(op.shape, op.streams, op.norm.weight, op.out),
              [&]<class Form>(Form) { collapse<T, Form>(queue_, op); });
  }

 private:
  void queue_gates(const HyperGatesOp& op) override {
    if (is_tuned({.count = op.count}, op.mixes)) {
      hyper::gates<T, FourStreams<T, TensorType::F32>>(queue_, op);
    } else {
      hyper::gates<T, AnyStreams<T>>(queue_, op);
    }
  }

  void queue_expand(const HyperExpandOp& op) override {
    T::launch(queue_, Expand<T>{op}, {op.shape.tokens, op.shape.count}, 0);
  }

  void queue_post(const HyperPostOp& op) override {
    with_form(op.shape, is_tuned(op.shape, op.streams, op.update),
              [&]<class Form>(Form) { hyper::post<T, Form>(queue_, op); });
  }

  void queue_product(const HyperProductOp& op) override {
    const int count = op.columns % 4 == 0 ? 4 : 1;
    queue_plan({{op.tokens, count, op.columns / count, op.type}, op.x, {}, op.weights, op.mixes, op.sums});
  }

  void queue_stream_norm(const StreamNormOp& op) override { StreamNorm<T>::launch(queue_, op); }
  void queue_stream_mean(const StreamMeanOp& op) override { StreamMean<T>::launch(queue_, op); }
  void queue_stream_inject(const StreamInjectOp& op) override { StreamInject<T>::launch(queue_, op); }
  void queue_stream_score(const StreamScoreOp& op) override { StreamScore<T>::launch(queue_, op); }

  void queue_plan(const ProductPlan& plan) {
    with_form(plan.shape,
              is_tuned(plan.shape, plan.streams, plan.update) && is_tuned(plan.shape, plan.weights),
              [&]<class Form>(Form) { hyper::product<T, Form>(queue_, plan); });
  }

  /// Queues the update and the product, and returns the op that remains.
  HyperPreOp queue_sums(HyperPreOp op) {
    ProductPlan plan{op.shape, op.streams, op.update, op.weights, op.mixes(), {}};
    if (op.update.x != nullptr) {
      if (plan.mixes > ProductPlan::kRows) {
        queue_post({op.shape, op.streams, op.update});
        plan.streams = op.update.out;
        plan.update = {};
      }
      op.streams = op.update.out;
    }
    constexpr int kGroupsPerUnit = 16;
    const int wanted = ceil_div(kGroupsPerUnit * queue_.resident_groups, plan.tiles());
    const int most = hyper_scratch_sums(op, wanted).parts;
    op.sums = plan.sums = hyper_scratch_sums(op, ceil_div(plan.steps(), ceil_div(plan.steps(), most)));
    queue_plan(plan);
    return op;
  }

  template <class Work>
  static void with_form(const HyperShape& shape, bool tuned, Work work) {
    if (!tuned) return work(AnyStreams<T>(shape));
    with_value_type(shape.type, [&]<TensorType kType>(std::integral_constant<TensorType, kType>) {
      work(FourStreams<T, kType>(shape));
    });
  }

  Queue& queue_;
};

}  // namespace hyper

template <Thread T>
std::unique_ptr<HyperOps> hyper_ops(Queue& queue) {
  return std::make_unique<hyper::PortableOps<T>>(queue);
}

}  // namespace trivet::kernels
