// Qwen3.8-Flash-Next as transformers stores it.
#pragma once

#include "models/import/huggingface/model_class.h"

namespace trivet::qwen4exp {

HfClass hf_class();

}  // namespace trivet::qwen4exp
