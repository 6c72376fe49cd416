// CMake compiles this to learn whether the compiler, its libraries and the C++ library can build our kernels.
#include "backends/hip/thread.h"

namespace trivet::hip {

template <kernels::Thread T>
struct Probe {
  static constexpr int kThreads = 64;

  std::array<float, 4>* values;
  int index;

  TRIVET_DEVICE void operator()(const T& t) const {
    values[t.id()][std::clamp(index, 0, 3)] = T::exp2(values[0][0]);
  }
};

void probe(kernels::Queue& queue) {
  using T = HipThread<TRIVET_WAVES>;
  T::launch(queue, Probe<T>{}, {}, 0);
}

}  // namespace trivet::hip
