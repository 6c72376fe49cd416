#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace trivet {

/// The processes of one job. Rank 0 talks to each of the others, and they only to it.
/// Its calls throw, rather than hang, if the other side has stopped answering.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// Among the ranks on this machine.
  virtual int local_rank() const = 0;
  virtual std::string machine() const = 0;

  /// Messages between two ranks keep their order.
  virtual void send(int to, std::span<const std::byte> message) = 0;
  virtual void receive(int from, std::vector<std::byte>& message) = 0;
};

/// Null unless mpirun started this process as one of several. Loads the MPI module only then.
std::unique_ptr<Communicator> join_communicator();

}  // namespace trivet

/// What the MPI module exports. The caller owns the result.
extern "C" __attribute__((visibility("default"))) trivet::Communicator* trivet_communicator();
