#pragma once

#include <set>

#include "files/metadata.h"
#include "text/token.h"

namespace trivet {

class Vocabulary;

/// The tokens that end a reply: those that the file names, and those that are known by their spelling, since
/// many files name one end token though their model has several.
std::set<Token> find_reply_ends(const Metadata& metadata, const Vocabulary& vocabulary);

}  // namespace trivet
