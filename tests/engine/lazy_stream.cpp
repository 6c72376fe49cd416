#include "engine/lazy_stream.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <thread>
#include <utility>
#include <vector>

#include "link/local_endpoint.h"

namespace trivet::test {
namespace {

class LazyStream final : public Stream {
 public:
  LazyStream(FaultyDevice& device, std::unique_ptr<Stream> inner)
      : Stream(device), owner_(device), inner_(std::move(inner)) {}
  ~LazyStream() override { run_until(end()); }

  Tally& tally() { return owner_.tally; }
  size_t end() const { return done_ + queue_.size(); }

  void queue(std::function<void()> work) {
    queue_.push_back(std::move(work));
    tally().max_queued = std::max(tally().max_queued, ++tally().queued);
    if (is_eager_) run_until(end());
  }

  void become_eager() {
    is_eager_ = true;
    run_until(end());
  }

  /// Counts a matmul that has run, and corrupts its result if the faults say so.
  void maybe_spoil(float* result) {
    const Faults& faults = owner_.faults;
    const auto now = std::chrono::steady_clock::now();
    const bool has_idled = faults.miscomputes_after.count() > 0 &&
                           now - std::exchange(tally().last_product, now) > faults.miscomputes_after;
    if (++tally().products == faults.wrong_product || has_idled)
      *result += 1e-4F * static_cast<float>(tally().products);
  }

  void wait_until(size_t position) {
    run_until(position);
    if (owner_.faults.lost) throw Error(owner_.info().name + " was lost");
  }

  void synchronize() override { wait_until(end()); }
  std::unique_ptr<Event> create_event() override;
  std::unique_ptr<Ops> create_ops(const OpLimits& limits, const Span& workspace) override;

  std::unique_ptr<Recording> record(std::function<void()> work) override {
    ++tally().recordings;
    return std::make_unique<RepeatedWork>(std::move(work));
  }

 private:
  Span as_inner(Span span) const {
    span.device = &owner_.inner();
    return span;
  }

  void run_until(size_t position) {
    for (; done_ < position; ++done_, --tally().queued) {
      if (!owner_.faults.lost) queue_.front()();
      queue_.pop_front();
    }
    inner_->synchronize();
  }

  void queue_copy(const Span& from, const Span& to) override {
    if (is_pinned(to.kind) && owner_.faults.failing_downloads > 0) {
      --owner_.faults.failing_downloads;
      throw std::bad_alloc();
    }
    std::vector<std::byte> source;
    if (is_pinned(from.kind)) {
      source.assign(from.data, from.data + from.size);
      ++tally().uploads;
    }
    uint64_t& from_device = is_pinned(to.kind) ? tally().downloaded_bytes : tally().copied_on_device_bytes;
    (is_pinned(from.kind) ? tally().uploaded_bytes : from_device) += from.size;
    queue([=, this] {
      EXPECT_TRUE(std::equal(source.begin(), source.end(), from.data))
          << "the source of a queued copy changed";
      const bool may_be_hit = owner_.faults.to_host.kind != LinkFault::Kind::None && is_pinned(to.kind) &&
                              to.size > sizeof(LocalEndpoint::Status);
      if (may_be_hit) return owner_.faults.to_host.copy(from, to);
      inner_->copy(as_inner(from), as_inner(to));
    });
  }

  void queue_peer_copy(const Span& from, const Span& to) override {
    EXPECT_TRUE(owner_.faults.has_peers);
    ++tally().peer_copies;
    if (owner_.faults.has_collective) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    queue([=, this] { owner_.faults.from_peers.copy(from, to); });
  }

  void queue_zero(const Span& span) override {
    tally().zeroed_bytes += span.size;
    queue([=, this] { inner_->zero(as_inner(span)); });
  }

  FaultyDevice& owner_;
  std::unique_ptr<Stream> inner_;
  /// Kept here, since queued work may still need them when their wrapper is gone.
  std::vector<std::unique_ptr<Ops>> inner_ops_;
  std::deque<std::function<void()>> queue_;
  size_t done_ = 0;
  bool is_eager_ = false;
};

class LazyEvent final : public Event {
 public:
  explicit LazyEvent(LazyStream& stream) : stream_(stream) {}

  void mark() override { position_ = stream_.end(); }
  void wait() override { stream_.wait_until(position_); }

 private:
  LazyStream& stream_;
  size_t position_ = 0;
};

class LazyOps final : public Ops {
 public:
  LazyOps(LazyStream& stream, Ops& inner) : stream_(stream), inner_(inner) {}

  void embed(const EmbedOp& op) override {
    if (op.first_id == 0) stream_.tally().embedded_tokens += op.tokens;
    queue(&Ops::embed, op);
  }
  void gather(const GatherOp& op) override { queue(&Ops::gather, op); }
  void norm(const NormOp& op) override { queue(&Ops::norm, op); }
  void pointwise(const PointwiseOp& op) override { queue(&Ops::pointwise, op); }
  void project(const ProjectOp& op) override {
    stream_.queue([&inner = inner_, &stream = stream_, op] {
      inner.project(op);
      stream.maybe_spoil(op.projections[0].out);
    });
  }
  void gated_project(const GatedProjectOp& op) override { queue(&Ops::gated_project, op); }
  void attention(const AttentionOp& op) override { queue(&Ops::attention, op); }
  void top_candidates(const TopCandidatesOp& op) override { queue(&Ops::top_candidates, op); }
  void checksum(const ChecksumOp& op) override { queue(&Ops::checksum, op); }
  void add(const AddOp& op) override { queue(&Ops::add, op); }

  CompressedOps& compressed() override { return caught_up().compressed(); }
  ExpertOps& experts() override { return caught_up().experts(); }
  HyperOps& hyper() override { return caught_up().hyper(); }
  RecurrentOps& recurrent() override { return caught_up().recurrent(); }

 private:
  /// The op families are not wrapped and so run at once. Once one is used, all other work must too.
  Ops& caught_up() {
    stream_.become_eager();
    return inner_;
  }

  template <class Op>
  void queue(void (Ops::*call)(const Op&), const Op& op) {
    stream_.queue([&inner = inner_, call, op] { (inner.*call)(op); });
  }

  LazyStream& stream_;
  Ops& inner_;
};

std::unique_ptr<Event> LazyStream::create_event() { return std::make_unique<LazyEvent>(*this); }

std::unique_ptr<Ops> LazyStream::create_ops(const OpLimits& limits, const Span& workspace) {
  inner_ops_.push_back(inner_->create_ops(limits, as_inner(workspace)));
  return std::make_unique<LazyOps>(*this, *inner_ops_.back());
}

}  // namespace

std::unique_ptr<Stream> create_lazy_stream(FaultyDevice& device, std::unique_ptr<Stream> inner) {
  return std::make_unique<LazyStream>(device, std::move(inner));
}

}  // namespace trivet::test
