#include "self_check/needs.h"

namespace trivet {

void add_every_family(KernelNeeds& needs) {
  needs.expert_formats = needs.formats;
  needs.recurrent = needs.hyper = needs.compressed = needs.mamba = true;
}

}  // namespace trivet
