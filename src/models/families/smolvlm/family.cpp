// SmolVLM and Idefics3: a Llama, which sees an image as tiles and an overview, through SigLIP.
#include "models/family.h"

#include "models/families/smolvlm/tower.h"
#include "models/import/huggingface/config.h"

namespace trivet::smolvlm {

Family family() {
  const auto hf_class = [](const HfName& name) {
    return HfClass{.multimodal = name,
                   .gguf_name = "llama",
                   .modules = {kFfnNormModule, kDenseModules},
                   .vision_prefixes = {"model.vision_model.", "model.connector."},
                   .read_settings = read_dense_layers,
                   .convert = interleave_heads,
                   .defaults = {.context = 2048, .heads = 32}};
  };
  return {.hf_classes = {hf_class({"Idefics3ForConditionalGeneration", "idefics3"}),
                         hf_class({"SmolVLMForConditionalGeneration", "smolvlm"})},
          .towers = {tower()}};
}

}  // namespace trivet::smolvlm
