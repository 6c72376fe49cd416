#pragma once

#include <memory>

#include "files/metadata.h"
#include "text/tokenizer/encoding.h"
#include "text/tokenizer/vocabulary.h"

namespace trivet {

/// SentencePiece's BPE with byte fallback. The vocabulary must outlive it.
std::unique_ptr<Encoding> make_sentence_piece(const Metadata& metadata, const Vocabulary& vocabulary);

}  // namespace trivet
