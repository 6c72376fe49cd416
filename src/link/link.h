#pragma once

#include <cstdint>
#include <string>

#include "link/endpoint.h"

namespace trivet {

struct LinkHealth {
  std::string name;
  bool is_direct = false;
  int damaged_transfers = 0;
};

/// The connection between two devices, and what is known of its health.
class Link {
 public:
  enum class Route : uint8_t { Direct, ThroughHost };
  enum class Direction : uint8_t { Forward, Back };

  /// This many failures in a row mean that no route works.
  static constexpr int kAttempts = 8;

  /// Takes the direct route if that is wanted and the devices have one.
  Link(Endpoint& first, Endpoint& second, Route wanted);

  /// "between CUDA0 and CUDA1"
  std::string name() const;
  Route route() const { return route_; }
  LinkHealth health() const { return {name(), route_ == Route::Direct, damaged_transfers_}; }

  /// Queues the copy of a transfer whose checksums have been added.
  void move(const Transfer& transfer, Direction direction);
  /// Adds the checksums, copies and checks. Returns whether the transfer arrived intact.
  bool try_to_send(const Transfer& transfer, Direction direction);
  /// Retries until the transfer arrives intact, or throws after kAttempts.
  void send(const Transfer& transfer, Direction direction = Direction::Forward);

  /// Whether a random pattern, and then its complement, arrive intact. Overwrites both endpoints' buffers.
  bool passes_patterns(int words, Direction direction);
  /// Retries until patterns pass in both directions, or throws after kAttempts.
  void verify(int words);

  /// Records a damaged transfer: falls back to host memory, and warns the first time. `attempt` counts from
  /// 1, and at kAttempts this throws.
  void note_damage(int attempt);

 private:
  Endpoint& from(Direction direction) const { return direction == Direction::Forward ? *first_ : *second_; }
  Endpoint& to(Direction direction) const { return direction == Direction::Forward ? *second_ : *first_; }

  Endpoint* first_;
  Endpoint* second_;
  Route route_;
  int damaged_transfers_ = 0;
};

}  // namespace trivet
