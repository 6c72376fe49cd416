#include "backends/cpu/kernels.h"

namespace trivet::cpu {

std::string_view instruction_set_name() { return TRIVET_INSTRUCTION_SET; }

}  // namespace trivet::cpu
