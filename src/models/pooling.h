#pragma once

#include <cstdint>

namespace trivet {

/// How an embedder or a reranker reads a text, and turns its tokens' Output::Embedding rows into one result.
struct Pooling {
  enum class Task : uint8_t {
    Embed,
    /// The model reads a query with a document. Its row is a score, or the logits of "yes" and "no".
    Rerank,
  };
  enum class Tokens : uint8_t { Mean, First, Last };

  Task task = Task::Embed;
  Tokens tokens = Tokens::Mean;
  /// Whether tokens see the later ones too, so that a text must fit in one step.
  bool is_bidirectional = false;
  /// For TokenRun::lookahead.
  int lookahead = 0;
  /// Whether the model has an embedding for the second segment of a pair.
  bool has_segments = false;
};

}  // namespace trivet
