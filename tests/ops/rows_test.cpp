// EmbedOp and GatherOp.

#include "self_check/checks/rows.h"
#include "support/devices.h"

namespace trivet::test {
namespace {

class Rows : public DeviceTest {
 protected:
  /// The first and the last below `limit`, and random ones between.
  std::vector<int32_t> draw_indices(int count, int limit) {
    std::vector<int32_t> indices(count);
    for (int32_t& index : indices) index = random_.below(limit);
    indices.front() = 0;
    indices.back() = limit - 1;
    return indices;
  }

  void check_embed(const StoredMatrix& table, int first_id, const std::vector<int32_t>& ids) {
    EXPECT_NO_THROW(trivet::check_embed(device(), stream(), table, first_id, ids, random_));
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
      EXPECT_NO_THROW(check_gather(device(), stream(), draw_indices(rows, kInputRows), columns, random_));
    }
  }
}

TRIVET_ON_EVERY_DEVICE(Rows);

}  // namespace
}  // namespace trivet::test
