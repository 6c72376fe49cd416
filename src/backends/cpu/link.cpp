#include "backends/cpu/link.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/arithmetic.h"
#include "ops/checksum.h"

namespace trivet::cpu {

void checksum(const ChecksumOp& op, ThreadPool& pool) {
  pool.parallel_for(ceil_div(op.count, ChecksumOp::kRunWords), [&](int run) {
    uint32_t sum = checksum_start(*op.serial, op.tag);
    const int end = std::min(op.count, (run + 1) * ChecksumOp::kRunWords);
    for (int index = run * ChecksumOp::kRunWords; index < end; ++index) {
      uint32_t word = 0;
      std::memcpy(&word, op.words + index, sizeof word);  // memcpy, since the word was written as a float
      sum += checksum_term(word, index);
    }
    if (op.damaged == nullptr) {
      op.checksums[run] = sum;
    } else if (op.checksums[run] != sum) {
      std::atomic_ref(*op.damaged).store(1);
    }
  });
}

void add(const AddOp& op) {
  for (ptrdiff_t index = 0; index < op.values; ++index) {
    float total = 0;
    for (ptrdiff_t term = 0; term < op.term_count; ++term) total += op.terms[term * op.term_stride + index];
    op.sum[index] += total;
  }
}

}  // namespace trivet::cpu
