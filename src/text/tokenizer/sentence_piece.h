#pragma once

#include <memory>

#include "files/metadata.h"
#include "text/tokenizer/encoding.h"
#include "text/tokenizer/vocabulary.h"

namespace trivet {

/// SentencePiece's BPE with byte fallback. The vocabulary must outlive it.
std::unique_ptr<Encoding> make_sentence_piece(const Metadata& metadata, const Vocabulary& vocabulary);

/// Gemma 4's encoding: SentencePiece's spelling and byte tokens, with a list of merges and no space in front.
std::unique_ptr<Encoding> make_character_bpe(const Metadata& metadata, const Vocabulary& vocabulary);

}  // namespace trivet
