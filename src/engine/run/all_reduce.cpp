#include "engine/run/all_reduce.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/stopwatch.h"
#include "engine/run/worker.h"

namespace trivet {
namespace {

size_t term_stride(int values) { return round_up(Transfer{.words = values}.bytes(), kBufferAlignment); }

}  // namespace

size_t AllReduce::endpoint_bytes(int max_values, int devices) {
  return (1 + 2 * devices) * term_stride(max_values);
}

AllReduce::AllReduce(std::span<const std::unique_ptr<Worker>> workers, int max_values, Link::Route route)
    : workers_(workers), max_values_(max_values) {
  for (int second = 1; second < devices(); ++second) {
    for (int first = 0; first < second; ++first) {
      edges_.push_back({first, second, Link(workers[first]->endpoint(), workers[second]->endpoint(), route)});
      edges_.back().link.verify(max_values);
    }
  }
  const auto is_direct = [](const Edge& edge) { return edge.link.route() == Link::Route::Direct; };
  if (std::ranges::all_of(edges_, is_direct)) adopt_collective_if_faster();
}

void AllReduce::adopt_collective_if_faster() {
  std::vector<Stream*> streams;
  for (const auto& worker : workers_) streams.push_back(&worker->stream());
  std::unique_ptr<Collective> collective = workers_.front()->device().create_collective(streams);
  if (collective == nullptr) return;
  // Time one token's sum, since latency matters most in decode.
  const int values = workers_.front()->contents().layout.width(0);
  const double by_copies = seconds_to_gather(values);
  if (std::isinf(by_copies)) return;
  collective_ = std::move(collective);
  if (seconds_to_gather(values) >= by_copies) collective_.reset();
}

double AllReduce::seconds_to_gather(int values) {
  constexpr int kRounds = 3;
  constexpr int kGathers = 16;
  double best = std::numeric_limits<double>::infinity();
  for (int round = 0; round < kRounds; ++round) {
    open();
    Stopwatch stopwatch;
    for (int gather = 0; gather < kGathers; ++gather) {
      begin_sum(values);
      gather_terms();
    }
    if (!close()) return std::numeric_limits<double>::infinity();
    best = std::min(best, stopwatch.lap());
  }
  return best;
}

void AllReduce::open(Checks checks) {
  checks_ = checks;
  sum_ = 0;
  if (checks == Checks::AfterEachTransfer) return;
  const uint32_t serial = next_serial();
  for (const auto& worker : workers_) worker->endpoint().open(serial);
}

void AllReduce::begin_sum(int values) {
  values_ = values;
  ++sum_;
}

Transfer AllReduce::transfer(int device) const {
  const size_t set = (1 + sum_ % 2 * devices()) * term_stride(max_values_);
  return {set + device * term_stride(values_), values_, sum_ * kMaxDevices + device};
}

Span AllReduce::term(size_t device) const {
  return workers_[device]->endpoint().buffer().slice(transfer(static_cast<int>(device)).offset,
                                                     sizeof(float) * values_);
}

void AllReduce::gather_terms() {
  for (int device = 0; device < devices(); ++device)
    workers_[device]->endpoint().add_checksums(transfer(device));
  if (collective_ != nullptr) {
    std::vector<Span> sets;
    for (const auto& worker : workers_) {
      sets.push_back(worker->endpoint().buffer().slice(transfer(0).offset, devices() * term_stride(values_)));
    }
    collective_->all_gather(sets);
  } else {
    for (Edge& edge : edges_) {
      edge.link.move(transfer(edge.first), Link::Direction::Forward);
      edge.link.move(transfer(edge.second), Link::Direction::Back);
    }
  }
  for (const Edge& edge : edges_) {
    workers_[edge.second]->endpoint().check(transfer(edge.first), edge.first);
    workers_[edge.first]->endpoint().check(transfer(edge.second), edge.second);
  }
}

void AllReduce::send_terms() {
  for (Edge& edge : edges_) {
    edge.link.send(transfer(edge.first), Link::Direction::Forward);
    edge.link.send(transfer(edge.second), Link::Direction::Back);
  }
}

void AllReduce::exchange() {
  if (checks_ == Checks::AfterEachTransfer) {
    send_terms();
  } else {
    gather_terms();
  }
}

void AllReduce::write_sum(size_t device, Destination destination) const {
  Worker& worker = *workers_[device];
  if (!destination.accumulate) {
    worker.stream().zero({&worker.device(), MemoryKind::Device,
                          reinterpret_cast<std::byte*>(destination.rows), sizeof(float) * values_});
  }
  worker.ops().add(
      {.terms = reinterpret_cast<const float*>(worker.endpoint().buffer().data + transfer(0).offset),
       .term_count = devices(),
       .term_stride = static_cast<int>(term_stride(values_) / sizeof(float)),
       .values = values_,
       .sum = destination.rows});
}

std::vector<LinkHealth> AllReduce::links() const {
  std::vector<LinkHealth> links;
  for (const Edge& edge : edges_) links.push_back(edge.link.health());
  return links;
}

bool AllReduce::close() {
  std::vector<std::bitset<kMaxDevices>> damaged;
  for (const auto& worker : workers_) damaged.push_back(worker->endpoint().damaged());
  bool is_intact = true;
  for (Edge& edge : edges_) {
    if (!damaged[edge.first][edge.second] && !damaged[edge.second][edge.first]) continue;
    is_intact = false;
    collective_.reset();
    edge.link.note_damage(1);
  }
  return is_intact;
}

}  // namespace trivet
