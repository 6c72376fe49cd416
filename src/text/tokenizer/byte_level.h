#pragma once

#include <memory>

#include "files/metadata.h"
#include "text/tokenizer/encoding.h"
#include "text/tokenizer/vocabulary.h"

namespace trivet {

/// Byte-level BPE, as in GPT-2. The vocabulary must outlive it.
std::unique_ptr<Encoding> make_byte_level(const Metadata& metadata, const Vocabulary& vocabulary);

}  // namespace trivet
