#pragma once

namespace trivet {

/// Measures the bytes per second at which `threads` read host memory, in a fraction of a second. With 0 it
/// takes every core.
double measure_host_bandwidth(int threads);

}  // namespace trivet
