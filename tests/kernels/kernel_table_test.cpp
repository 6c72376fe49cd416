#include "kernels/kernel_table.h"

#include <gmock/gmock.h>

// No other file that clang-tidy reads includes all the kernels.
#include "kernels/portable.h"

namespace trivet::kernels {
namespace {

using Names = std::vector<std::string>;

template <int kMark>
void mark(Queue& queue, const MatmulArgs& /*args*/, const Workspace& /*workspace*/) {
  queue.resident_groups = kMark;
}

int chosen_mark(const std::optional<Names>& names) {
  KernelSet set({.matmul = mark<0>});
  set.add_matmul("first", mark<1>);
  set.add_matmul("second", mark<2>);
  Queue queue;
  set.choose(names).matmul(queue, {}, {});
  return queue.resident_groups;
}

TEST(KernelSet, TakesTheFirstVariantUnlessToldOtherwise) {
  unsetenv("TRIVET_KERNELS");
  EXPECT_EQ(chosen_mark(std::nullopt), 1);
  EXPECT_EQ(chosen_mark(Names{"second"}), 2);
  EXPECT_EQ(chosen_mark(Names{}), 0);
}

TEST(KernelSet, ReadsTheEnvironmentOnlyWithoutAList) {
  setenv("TRIVET_KERNELS", "second", 1);
  EXPECT_EQ(chosen_mark(std::nullopt), 2);
  EXPECT_EQ(chosen_mark(Names{"first"}), 1);
  setenv("TRIVET_KERNELS", "portable", 1);
  EXPECT_EQ(chosen_mark(std::nullopt), 0);
  unsetenv("TRIVET_KERNELS");
}

TEST(KernelSet, OnlyTheChosenMatmulTakesTokensFromDecode) {
  KernelSet set({.matmul = mark<0>});
  set.add_matmul("plain", mark<1>);
  set.add_matmul("narrow", mark<2>, /*preferred=*/true, /*from_tokens=*/4);
  EXPECT_EQ(set.choose(Names{"narrow"}).matmul_from_tokens, 4);
  EXPECT_EQ(set.choose(Names{"narrow", "plain"}).matmul_from_tokens, std::nullopt);
}

TEST(KernelSet, NamesTheChoicesForAnUnknownVariant) {
  EXPECT_THAT(
      [] { chosen_mark(Names{"third"}); },
      testing::ThrowsMessage<Error>(testing::HasSubstr("'third'; choose from: portable, first, second")));
}

}  // namespace
}  // namespace trivet::kernels
