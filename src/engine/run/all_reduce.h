#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "device/stream.h"
#include "link/link.h"
#include "models/block.h"

namespace trivet {

class Worker;

/// The sum over the devices of a row split. Every device gets every other's term, and adds them all in the
/// devices' order, so that each gets the same bits.
///
/// An endpoint's buffer holds what came from the stage before, and then two sets of terms. Sums use the sets
/// in turn, so that a device can write its next term while the others still read its last.
class AllReduce {
 public:
  static size_t endpoint_bytes(int max_values, int devices);

  /// Verifies every link. The workers must outlive this object.
  AllReduce(std::span<const std::unique_ptr<Worker>> workers, int max_values, Link::Route route);

  enum class Checks : uint8_t {
    AtTheEnd,           ///< `close` reads the whole step's checksums
    AfterEachTransfer,  ///< a damaged term is sent again before it is added, so the host waits for each
  };

  /// Starts a step.
  void open(Checks checks = Checks::AtTheEnd);

  // A sum takes these four calls, in this order.
  void begin_sum(int values);
  /// Where a device puts its term.
  Span term(size_t device) const;
  /// Sends each term to every other device.
  void exchange();
  void write_sum(size_t device, Destination destination) const;

  /// Waits, and returns whether all terms since `open` arrived intact. If not, the links at fault record it.
  bool close();

  std::vector<LinkHealth> links() const;

 private:
  struct Edge {
    int first;
    int second;
    Link link;
  };

  int devices() const { return static_cast<int>(workers_.size()); }
  Transfer transfer(int device) const;
  void gather_terms();
  void send_terms();
  void adopt_collective_if_faster();
  /// Times `gather_terms`. Returns infinity if a term was damaged.
  double seconds_to_gather(int values);

  std::span<const std::unique_ptr<Worker>> workers_;
  int max_values_;
  std::vector<Edge> edges_;
  std::unique_ptr<Collective> collective_;
  int values_ = 0;
  Checks checks_ = Checks::AtTheEnd;
  /// The number of the current sum within its step.
  uint32_t sum_ = 0;
};

}  // namespace trivet
