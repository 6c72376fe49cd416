// EmbedOp and GatherOp.

#include "reference/rows.h"

#include "checks/rigs/workbench.h"
#include "support/compare.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

class Rows : public DeviceTest {
 protected:
  Workbench make_bench(int tokens, int columns) {
    return {device(),
            stream(),
            {.tokens = tokens,
             .sequences = tokens,
             .columns = columns,
             .heads = 1,
             .head_size = 2,
             .vocabulary = 1}};
  }

  /// The first and the last below `limit`, and random ones between.
  std::vector<int32_t> draw_indices(int count, int limit) {
    std::vector<int32_t> indices(count);
    for (int32_t& index : indices) index = random_.below(limit);
    indices.front() = 0;
    indices.back() = limit - 1;
    return indices;
  }

  void check_embed(const StoredMatrix& table, int first_id, const std::vector<int32_t>& ids) {
    const int tokens = static_cast<int>(ids.size());
    std::vector<float> before = random_.normals(ids.size() * table.columns);
    Workbench bench = make_bench(tokens, table.columns);
    const DeviceArray<float> out = bench.output(before);
    bench.ops().embed({bench.input(table), first_id, bench.input(ids).data(), tokens, out.data()});
    EXPECT_TRUE(matches(bench.download(out),
                        reference::embed({table.view(), first_id, ids.data(), tokens, before.data()}),
                        table.columns))
        << tokens << " tokens, " << table.columns << " columns of " << type_info(table.type).name;
  }

  Random random_;
};

TEST_P(Rows, EmbedDecodesEveryFormat) {
  for (const TypeInfo& format : kTensorTypes) {
    for (const int columns :
         {format.block_weights, format.block_weights == 1 ? 333 : 3 * format.block_weights, 4352}) {
      const StoredMatrix table = random_.matrix(format.type, 77, columns);
      for (const int tokens : {1, columns > 1000 ? 3 : 67})
        check_embed(table, 0, draw_indices(tokens, table.rows));
    }
  }
}

TEST_P(Rows, EmbedLeavesTheTokensOfOtherSlices) {
  for (const TypeInfo& format : kTensorTypes) {
    check_embed(random_.matrix(format.type, 45, 256), 64, {63, 64, 0, 108, 109, 127, 90, 150000});
  }
}

TEST_P(Rows, GatherCopiesExactly) {
  constexpr int kInputRows = 41;
  for (const int columns : {1, 7, 576, 4099}) {
    for (const int rows : {1, 5, 67}) {
      const std::vector<float> in = random_.normals(static_cast<size_t>(kInputRows) * columns);
      const std::vector<int32_t> indices = draw_indices(rows, kInputRows);
      Workbench bench = make_bench(rows, columns);
      const DeviceArray<float> out = bench.output(std::vector<float>(indices.size() * columns));
      bench.ops().gather({bench.input(in).data(), bench.input(indices).data(), rows, columns, out.data()});
      EXPECT_TRUE(matches(bench.download(out), reference::gather({in.data(), indices.data(), rows, columns}),
                          columns))
          << rows << " rows of " << columns;
    }
  }
}

TRIVET_ON_EVERY_DEVICE(Rows);

}  // namespace
}  // namespace trivet::test
