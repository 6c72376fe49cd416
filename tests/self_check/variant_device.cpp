#include "self_check/variant_device.h"

#include <algorithm>
#include <cstring>

#include "device/registry.h"

namespace trivet::test {
namespace {

Device& cpu() {
  static DeviceRegistry registry;
  return registry.find("CPU");
}

class VariantOps final : public Ops {
 public:
  VariantOps(VariantDevice& device, std::vector<std::string> chosen, std::unique_ptr<Ops> inner)
      : device_(device), chosen_(std::move(chosen)), inner_(std::move(inner)) {}

  void embed(const EmbedOp& op) override { inner_->embed(op); }
  void gather(const GatherOp& op) override { inner_->gather(op); }
  void norm(const NormOp& op) override { inner_->norm(op); }
  void pointwise(const PointwiseOp& op) override { inner_->pointwise(op); }
  void gated_project(const GatedProjectOp& op) override { inner_->gated_project(op); }
  void top_candidates(const TopCandidatesOp& op) override { inner_->top_candidates(op); }
  void checksum(const ChecksumOp& op) override { inner_->checksum(op); }
  void add(const AddOp& op) override { inner_->add(op); }
  CompressedOps& compressed() override { return inner_->compressed(); }
  ExpertOps& experts() override { return inner_->experts(); }
  HyperOps& hyper() override { return inner_->hyper(); }
  RecurrentOps& recurrent() override { return inner_->recurrent(); }

  void project(const ProjectOp& op) override {
    inner_->project(op);
    const auto& [weights, bias, out, stride] = op.projections[0];
    spoil(op.tokens > 4 ? KernelRole::PromptMatmul : KernelRole::DecodeMatvec, weights.type, op.tokens,
          out + (op.tokens - 1) * stride + weights.rows - 1);
  }

  void attention(const AttentionOp& op) override {
    inner_->attention(op);
    spoil(op.batch.longest_run == 1 ? KernelRole::DecodeAttention : KernelRole::PromptAttention, op.keys.type,
          op.batch.tokens, op.out + op.batch.tokens * op.heads * op.value_head_size() - 1);
  }

 private:
  /// The CPU's ops are done when they return, so their last output can be changed here.
  void spoil(KernelRole role, TensorType type, int tokens, float* last) {
    std::string kernel(kPortable);
    for (const KernelVariant& variant : device_.variants) {
      if (variant.role == role && std::ranges::count(chosen_, variant.name) > 0) kernel = variant.name;
    }
    device_.ran.insert(kernel + " " + std::string(type_info(type).name));
    if (!device_.flaws.contains(kernel)) return;
    const Flaw& flaw = device_.flaws[kernel];
    if (flaw.type.value_or(type) != type || tokens < flaw.least_tokens) return;
    if (flaw.kind == Flaw::Kind::Throws) throw Error("the compiler gave up\nat line 2");
    if (flaw.kind == Flaw::Kind::WritesPastTheEnd) last[16] = 0;
    if (flaw.kind == Flaw::Kind::OneWrongValue) *last += 0.15F;
  }

  VariantDevice& device_;
  std::vector<std::string> chosen_;
  std::unique_ptr<Ops> inner_;
};

class VariantStream final : public Stream {
 public:
  VariantStream(VariantDevice& device, std::vector<std::string> chosen)
      : Stream(device), device_(device), chosen_(std::move(chosen)) {}

  void synchronize() override { inner_->synchronize(); }
  std::unique_ptr<Event> create_event() override { return inner_->create_event(); }
  std::unique_ptr<Recording> record(std::function<void()> work) override { return inner_->record(work); }

  std::unique_ptr<Ops> create_ops(const OpLimits& limits, const Span& workspace) override {
    return std::make_unique<VariantOps>(device_, chosen_, inner_->create_ops(limits, workspace));
  }

 private:
  void queue_copy(const Span& from, const Span& to) override {
    std::memcpy(to.data, from.data, to.size);
    if (to.kind == MemoryKind::Device && device_.after_write) device_.after_write(to);
  }

  void queue_zero(const Span& span) override { std::memset(span.data, 0, span.size); }

  VariantDevice& device_;
  std::vector<std::string> chosen_;
  std::unique_ptr<Stream> inner_ = cpu().create_stream({.threads = 1});
};

}  // namespace

VariantDevice::VariantDevice() : cpu_(cpu()) {}

std::byte* VariantDevice::allocate(size_t bytes, MemoryKind kind) {
  return is_full ? nullptr : cpu_.allocate(bytes, kind);
}

void VariantDevice::release(std::byte* data, size_t bytes, MemoryKind kind) noexcept {
  cpu_.release(data, bytes, kind);
}

std::unique_ptr<Stream> VariantDevice::create_stream(const StreamOptions& options) {
  streams.push_back(options);
  return std::make_unique<VariantStream>(*this, options.variants.value_or(std::vector<std::string>{}));
}

}  // namespace trivet::test
