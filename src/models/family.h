// What a folder of models/families gives to the registry.
#pragma once

#include <string_view>
#include <vector>

#include "models/import/huggingface/model_class.h"
#include "models/network.h"
#include "models/settings/model_source.h"
#include "models/vision/tower_network.h"

namespace trivet {

struct Architecture {
  std::string_view name;  ///< as in `general.architecture`
  /// Reads the architecture's settings. A file is refused if it has one that this leaves unread.
  Network (*read)(const ModelSource& source);
  /// The pre-tokenizer for a file that names none. Empty if the architecture's models differ, or are not
  /// byte-level.
  std::string_view pre_tokenizer;
  /// If need be, brings tensors and keys into the form that the shared code reads. `quantize` does not see
  /// its changes.
  void (*prepare)(ModelFile& file) = nullptr;
};

/// Changes a GGUF file from another converter, such as Ollama's, into what llama.cpp's would have written.
struct Repair {
  std::string_view architecture;  ///< as the file names it
  void (*apply)(ModelFile& file);
};

/// Models that share most of their design.
struct Family {
  std::vector<Architecture> architectures;
  /// The classes of transformers whose folders it imports.
  std::vector<HfClass> hf_classes;
  std::vector<Repair> repairs;
  std::vector<TowerKind> towers;
};

}  // namespace trivet
