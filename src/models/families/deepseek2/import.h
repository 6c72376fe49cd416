#pragma once

#include "models/import/huggingface/model_class.h"

namespace trivet::deepseek2 {

HfClass hf_class();

}  // namespace trivet::deepseek2
