#pragma once

#include <memory>

#include "files/metadata.h"
#include "text/tokenizer/encoding.h"
#include "text/tokenizer/vocabulary.h"

namespace trivet {

/// BERT's WordPiece, with its rules for cutting a text into words. The vocabulary must outlive it.
std::unique_ptr<Encoding> make_word_piece(const Metadata& metadata, const Vocabulary& vocabulary);

}  // namespace trivet
