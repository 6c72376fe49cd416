#include "capi/kernels/argument.h"
#include "capi/kernels/call.h"

namespace trivet::library {
namespace {

constexpr int64_t kAnySize = Argument::kAny;

Argument dense(const char* name, const trivet_tensor& tensor) {
  return Argument::required(name, tensor).contiguous();
}

Argument dense_f32(const char* name, const trivet_tensor& tensor) {
  return dense(name, tensor).of(TRIVET_F32);
}

/// An F32 array of any shape that has `count` elements.
float* f32_values(const char* name, const trivet_tensor& tensor, int64_t count) {
  return dense_f32(name, tensor).with_elements(count).data<float>();
}

bool is_stream_count(int count) { return count >= HyperShape::kMinCount && count <= HyperShape::kMaxCount; }

int checked_iterations(int iterations) {
  if (iterations < 0) refuse(TRIVET_BAD_VALUE, "the count of Sinkhorn iterations is {}, below 0", iterations);
  return iterations;
}

/// The streams of every token, which settle the shapes of the other arguments.
struct Streams {
  Streams(const char* name, const trivet_tensor& tensor)
      : array(dense(name, tensor).floats().shaped({kAnySize, kAnySize, kAnySize})),
        shape{array.size(0), array.size(1), array.size(2), array.type()} {
    array.require(is_stream_count(shape.count), "2 to 8 streams on its second axis");
    array.require(shape.width > 0 && shape.width <= HyperShape::kMaxWidth, "a width from 1 to 2^24");
  }

  int64_t gates() const { return int64_t{shape.tokens} * shape.count; }

  const float* weights(const char* name, const trivet_tensor& tensor, int mixes) const {
    return dense_f32(name, tensor).shaped({mixes, int64_t{shape.count} * shape.width}).data<float>();
  }

  void* output(const char* name, const trivet_tensor& tensor) const {
    return dense(name, tensor).typed_as(array).with_elements(int64_t{shape.tokens} * shape.width).data();
  }

  Argument array;
  HyperShape shape;
};

HyperGatesOp describe_gates(const trivet_hc_split_sinkhorn_args& args) {
  const int count = args.hc_mult;
  if (!is_stream_count(count)) refuse(TRIVET_BAD_VALUE, "hc_mult is {}, but must be 2 to 8", count);
  const auto mixes = dense_f32("mixes", args.mixes).shaped({kAnySize, hyper_mix_count(count)});
  const int64_t gates = int64_t{mixes.size(0)} * count;
  return {.tokens = mixes.size(0),
          .count = count,
          .mixes = mixes.data<float>(),
          .gates = {.scale = f32_values("hc_scale", args.hc_scale, 3),
                    .base = f32_values("hc_base", args.hc_base, hyper_mix_count(count)),
                    .iterations = checked_iterations(args.sinkhorn_iters),
                    .pre_epsilon = args.eps,
                    .sinkhorn_epsilon = args.eps,
                    .post = f32_values("post", args.post, gates),
                    .comb = f32_values("comb", args.comb, gates * count)},
          .pre = f32_values("pre", args.pre, gates)};
}

HyperPostOp describe_post(const trivet_hc_post_args& args) {
  const Streams streams("residual", args.residual);
  const HyperShape& shape = streams.shape;
  return {
      .shape = shape,
      .streams = streams.array.data(),
      .update = {.x = dense("x", args.x).typed_as(streams.array).shaped({shape.tokens, shape.width}).data(),
                 .post = f32_values("post_layer_mix", args.post_layer_mix, streams.gates()),
                 .comb = f32_values("comb_res_mix", args.comb_res_mix, streams.gates() * shape.count),
                 .out = dense("out", args.out).typed_as(streams.array).shaped_as(streams.array).data()}};
}

HyperSums describe_sums(const Argument& products, const Argument& squares, int tokens, int mixes) {
  products.shaped({kAnySize, tokens, mixes})
      .require(products.size(0) > 0 && products.size(0) <= HyperSums::kMaxParts, "1 to 65,535 splits");
  squares.shaped({products.size(0), tokens});
  return {.parts = products.size(0), .products = products.data<float>(), .squares = squares.data<float>()};
}

HyperProductOp describe_product(const trivet_hc_pre_gemm_sqr_sum_args& args) {
  const auto x = dense("A", args.A).floats().shaped({kAnySize, kAnySize});
  const auto weights = dense_f32("B", args.B).shaped({kAnySize, x.size(1)});
  weights.require(weights.elements() > 0, "at least one element");
  weights.require(weights.size(0) <= HyperProductOp::kMaxMixes, "at most 65,536 rows");
  weights.require(x.size(1) <= HyperShape::kMaxCount * HyperShape::kMaxWidth, "at most 2^27 columns");
  return {.tokens = x.size(0),
          .columns = x.size(1),
          .mixes = weights.size(0),
          .type = x.type(),
          .x = x.data(),
          .weights = weights.data<float>(),
          .sums = describe_sums(dense_f32("C", args.C), dense_f32("sqr_sum", args.sqr_sum), x.size(0),
                                weights.size(0))};
}

/// Describes the op, except for the source of its mixes.
HyperPreOp describe_input(const Streams& streams, const trivet_hc_input& args) {
  const HyperShape& shape = streams.shape;
  const auto norm =
      Argument::optional("norm_weight", args.norm_weight).floats().shaped({shape.width}).contiguous();
  return {.shape = shape,
          .streams = streams.array.data(),
          .rms_epsilon = args.rms_eps,
          .gates = {.scale = f32_values("hc_scale", args.hc_scale, 3),
                    .base = f32_values("hc_base", args.hc_base, hyper_mix_count(shape.count)),
                    .iterations = checked_iterations(args.sinkhorn_iters),
                    .pre_epsilon = args.hc_pre_eps,
                    .sinkhorn_epsilon = args.hc_sinkhorn_eps,
                    .post_factor = args.hc_post_mult_value,
                    .post = f32_values("post_mix", args.post_mix, streams.gates()),
                    .comb = f32_values("comb_mix", args.comb_mix, streams.gates() * shape.count)},
          .norm = {norm.data(), norm.type(), args.norm_eps},
          .out = streams.output("layer_input", args.layer_input)};
}

HyperPreOp describe_big_fuse(const trivet_hc_pre_big_fuse_args& args) {
  HyperPreOp op = describe_input(Streams("residual", args.residual), args.input);
  op.sums = describe_sums(dense_f32("gemm_out_mul", args.gemm_out_mul),
                          dense_f32("gemm_out_sqrsum", args.gemm_out_sqrsum), op.shape.tokens,
                          hyper_mix_count(op.shape.count));
  return op;
}

HyperPreOp describe_pre(const trivet_mhc_pre_args& args) {
  const Streams streams("residual", args.residual);
  HyperPreOp op = describe_input(streams, args.input);
  op.weights = streams.weights("fn", args.fn, hyper_mix_count(op.shape.count));
  return op;
}

HyperPreOp describe_post_pre(const trivet_mhc_fused_post_pre_args& args) {
  HyperPreOp op = describe_pre({args.post.residual, args.fn, args.input});
  op.update = describe_post(args.post).update;
  return op;
}

HyperPreOp describe_head(const trivet_fused_hc_head_args& args) {
  const Streams streams("x", args.x);
  return {.shape = streams.shape,
          .streams = streams.array.data(),
          .weights = streams.weights("hc_fn", args.hc_fn, streams.shape.count),
          .rms_epsilon = args.norm_eps,
          .gates = {.scale = f32_values("hc_scale", args.hc_scale, 1),
                    .base = f32_values("hc_base", args.hc_base, streams.shape.count),
                    .pre_epsilon = args.hc_eps},
          .out = streams.output("out", args.out)};
}

template <class Args>
trivet_status call_pre(const char* function, const trivet_queue* queue, const Args* args,
                       trivet_scratch* scratch, HyperPreOp (*describe)(const Args&)) {
  const auto with_scratch = [&](const Args& given) {
    HyperPreOp op = describe(given);
    op.scratch = take_scratch(queue, scratch, hyper_scratch_bytes(op.shape));
    return op;
  };
  return call(function, queue, args, with_scratch, &HyperOps::pre);
}

}  // namespace
}  // namespace trivet::library

using namespace trivet;
using namespace trivet::library;

trivet_status trivet_hc_split_sinkhorn(const trivet_queue* queue, const trivet_hc_split_sinkhorn_args* args) {
  return call("hc_split_sinkhorn", queue, args, describe_gates, &HyperOps::gates);
}

trivet_status trivet_hc_post(const trivet_queue* queue, const trivet_hc_post_args* args) {
  return call("hc_post", queue, args, describe_post, &HyperOps::post);
}

trivet_status trivet_hc_pre_gemm_sqr_sum(const trivet_queue* queue,
                                         const trivet_hc_pre_gemm_sqr_sum_args* args) {
  return call("hc_pre_gemm_sqr_sum", queue, args, describe_product, &HyperOps::product);
}

trivet_status trivet_hc_pre_big_fuse(const trivet_queue* queue, const trivet_hc_pre_big_fuse_args* args) {
  return call("hc_pre_big_fuse", queue, args, describe_big_fuse, &HyperOps::pre);
}

trivet_status trivet_mhc_pre(const trivet_queue* queue, const trivet_mhc_pre_args* args,
                             trivet_scratch* scratch) {
  return call_pre("mhc_pre", queue, args, scratch, describe_pre);
}

trivet_status trivet_mhc_fused_post_pre(const trivet_queue* queue, const trivet_mhc_fused_post_pre_args* args,
                                        trivet_scratch* scratch) {
  return call_pre("mhc_fused_post_pre", queue, args, scratch, describe_post_pre);
}

trivet_status trivet_fused_hc_head(const trivet_queue* queue, const trivet_fused_hc_head_args* args,
                                   trivet_scratch* scratch) {
  return call_pre("fused_hc_head", queue, args, scratch, describe_head);
}
