#include "self_check/checks/rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "ops/reference/rows.h"
#include "ops/reference/top_candidates.h"
#include "self_check/harness/op_harness.h"
#include "self_check/harness/wrong_result.h"

namespace trivet {

void check_embed(Device& device, Stream& stream, const StoredMatrix& table, int first_id,
                 const std::vector<int32_t>& ids, Random& random) {
  const int tokens = static_cast<int>(ids.size());
  std::vector<float> before = random.normals(ids.size() * table.columns);
  OpHarness harness(device, stream, matmul_limits(tokens, table.columns));
  const DeviceArray<float> out = harness.output(before);
  harness.ops().embed({harness.input(table), first_id, harness.input(ids).data(), tokens, out.data()});
  require_match(
      harness.download(out), reference::embed({table.view(), first_id, ids.data(), tokens, before.data()}),
      table.columns,
      fmt::format("{} tokens, {} columns of {}", tokens, table.columns, type_info(table.type).name));
}

void check_gather(Device& device, Stream& stream, const std::vector<int32_t>& indices, int columns,
                  Random& random) {
  const int rows = static_cast<int>(indices.size());
  const std::vector<float> in = random.normals((size_t{1} + std::ranges::max(indices)) * columns);
  OpHarness harness(device, stream, matmul_limits(rows, columns));
  const DeviceArray<float> out = harness.output(std::vector<float>(indices.size() * columns));
  harness.ops().gather({harness.input(in).data(), harness.input(indices).data(), rows, columns, out.data()});
  require_match(harness.download(out), reference::gather({in.data(), indices.data(), rows, columns}), columns,
                fmt::format("{} rows of {}", rows, columns));
}

std::vector<Candidate> select_candidates(Device& device, Stream& stream, const std::vector<float>& logits,
                                         int vocabulary, int count) {
  const int rows = static_cast<int>(logits.size()) / vocabulary;
  OpHarness harness(device, stream,
                    {.tokens = rows, .sequences = rows, .columns = 1, .heads = 1, .vocabulary = vocabulary});
  const auto out = harness.output(std::vector<Candidate>(static_cast<size_t>(rows) * count, {-1, 0}));
  harness.ops().top_candidates({harness.input(logits).data(), rows, vocabulary, count, out.data()});
  return harness.download(out);
}

void check_top_candidates(Device& device, Stream& stream, const std::vector<float>& logits, int vocabulary,
                          int count) {
  const int rows = static_cast<int>(logits.size()) / vocabulary;
  const std::vector<Candidate> actual = select_candidates(device, stream, logits, vocabulary, count);
  const std::vector<Candidate> expected = reference::top_candidates({logits.data(), rows, vocabulary, count});
  for (size_t i = 0; i < expected.size(); ++i) {
    if (actual[i].id == expected[i].id && actual[i].logit == expected[i].logit) continue;
    throw WrongResult(fmt::format("in row {}, candidate {} of {} among {} is id {} ({}), not {} ({})",
                                  i / count, i % count, count, vocabulary, actual[i].id, actual[i].logit,
                                  expected[i].id, expected[i].logit));
  }
}

}  // namespace trivet
