// Reads the requests for embeddings and for reranking. Each function throws, and names the field at fault.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "serving/embedding/input_format.h"
#include "text/json/fields.h"

namespace trivet {

inline constexpr size_t kMaxRequestTexts = size_t{1} << 14;
/// In all vectors of a response.
inline constexpr size_t kMaxResponseValues = size_t{1} << 24;

/// Tokenizes the member `key`, which is a string or a list of them, for a model whose vectors have `width`
/// values.
std::vector<EncodedText> read_embedding_texts(const Fields& body, std::string_view key,
                                              const InputFormat& format, size_t width);
/// How many of a vector's values are wanted.
size_t read_dimensions(const Fields& body, size_t width);

/// Tokenizes `query` with each of `documents`.
std::vector<EncodedText> read_rerank_pairs(const Fields& body, const InputFormat& format);
/// An entry of `documents` is a string, or an object with a `text`. The view points into the body.
std::string_view document_text(const Fields& body, size_t index);

}  // namespace trivet
