#pragma once

namespace trivet {

/// Binary search: the largest n up to `most` for which `holds(n)` is true. `holds` must be true up to some
/// point and false after it. `least` is assumed to hold, and is never tried.
template <class Predicate>
int last_that_holds(int least, int most, Predicate holds) {
  while (least < most) {
    const int middle = most - (most - least) / 2;
    if (holds(middle)) {
      least = middle;
    } else {
      most = middle - 1;
    }
  }
  return least;
}

}  // namespace trivet
