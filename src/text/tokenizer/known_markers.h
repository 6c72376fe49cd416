// Control tokens that are recognised by their spelling, because model files omit or mistype them.
#pragma once

#include <set>
#include <vector>

#include "files/metadata.h"
#include "text/token.h"

namespace trivet {

class Vocabulary;

/// The tokens that end a reply: those that the file names, and those that are known by their spelling, since
/// many files name one end token though their model has several.
std::set<Token> find_reply_ends(const Metadata& metadata, const Vocabulary& vocabulary);

/// The added tokens that delimit the messages within a reply, such as "<|channel|>". Files may type them as
/// user-defined, which would let a user's text spell them. Empty unless the vocabulary has the whole set.
std::vector<Token> find_message_markers(const Vocabulary& vocabulary);

}  // namespace trivet
