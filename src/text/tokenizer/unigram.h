#pragma once

#include <memory>

#include "files/metadata.h"
#include "text/tokenizer/encoding.h"
#include "text/tokenizer/vocabulary.h"

namespace trivet {

/// SentencePiece's Unigram model, as XLM-RoBERTa has it. The vocabulary must outlive it.
std::unique_ptr<Encoding> make_unigram(const Metadata& metadata, const Vocabulary& vocabulary);

}  // namespace trivet
