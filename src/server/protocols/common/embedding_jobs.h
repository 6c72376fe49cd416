// How a request's texts reach an embedder or a reranker, and how the results reach the client.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/route.h"

namespace trivet {

struct PooledTexts {
  std::vector<PooledRow> rows;
  /// Of all texts together.
  size_t tokens = 0;
  double seconds = 0;
};

/// Makes the body of the response, which is JSON. It runs on a worker's thread.
using PooledWriter = std::function<std::string(const RouteRequest& request, PooledTexts& result)>;

/// Queues the texts, and answers later. Throws as Embedder::submit does.
RouteAnswer submit_texts(const RouteRequest& request, Embedder& embedder, std::vector<EncodedText> texts,
                         PooledWriter writer);
/// Reads the member `key` and `dimensions`, and gives the writer unit vectors.
RouteAnswer submit_for_vectors(const RouteRequest& request, std::string_view key, PooledWriter writer);

/// Appends a JSON list, with the fewest digits that give each f32 back.
void append_json_vector(const PooledRow& vector, std::string& json);

}  // namespace trivet
