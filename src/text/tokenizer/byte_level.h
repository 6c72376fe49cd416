#pragma once

#include <memory>

#include "files/metadata.h"
#include "text/tokenizer/encoding.h"
#include "text/tokenizer/vocabulary.h"

namespace trivet {

/// GPT-2's kind of BPE. The vocabulary must outlive it.
std::unique_ptr<Encoding> make_byte_level(const Metadata& metadata, const Vocabulary& vocabulary);

}  // namespace trivet
