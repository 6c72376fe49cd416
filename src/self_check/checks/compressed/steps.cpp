#include "self_check/checks/compressed/steps.h"

#include <cmath>
#include <functional>
#include <numeric>

#include "base/half.h"

namespace trivet {

CompressedSteps::CompressedSteps(Device& device, Stream& stream, const RunSchedule& schedule, int rotated)
    : harness_(device, stream), lengths_(schedule.front().size()) {
  std::vector<int> totals = lengths_;
  for (const auto& runs : schedule) std::ranges::transform(totals, runs, totals.begin(), std::plus());
  pages_each_ = ceil_div(std::ranges::max(totals), kPageTokens);
  pages_.resize(totals.size() * pages_each_);
  std::iota(pages_.begin(), pages_.end(), 0);
  random_.shuffle(pages_);
  for (const auto& runs : schedule) add_step(runs);

  for (int i = 0; i < rotated; i += 2)
    frequencies_.push_back(std::pow(1e-3F, static_cast<float>(i) / static_cast<float>(rotated)));
  rope_ = {harness_.input(frequencies_).data(), rotated};
}

void CompressedSteps::add_step(const std::vector<int>& runs) {
  const bool pads = std::ranges::max(runs) == 1;
  Step step;
  HostBatch batch;
  for (int sequence = 0; sequence < sequences(); ++sequence) {
    const auto pages = std::span(pages_).subspan(sequence * pages_each_, pages_each_);
    if (runs[sequence] > 0) {
      batch.add_run(lengths_[sequence], runs[sequence], pages, sequences() - 1 - sequence);
      for (int i = 0; i < runs[sequence]; ++i) step.tokens.push_back({sequence, lengths_[sequence]++});
    } else if (pads) {
      batch.add_run(kPadding, 1, pages, kPadding);
      step.tokens.push_back({sequence, kPadding});
    }
  }
  step.batch = batch.placed({&harness_});
  steps_.push_back(step);
}

BySequence<float> CompressedSteps::draw(int width, float deviation) {
  BySequence<float> rows;
  for (const size_t length : lengths_) rows.push_back(random_.normals(length * width, deviation));
  return rows;
}

BySequence<float> CompressedSteps::draw_entries(PagedEntries& entries, int period) {
  BySequence<float> rows(sequences());
  if (entries.ratio == 0) return rows;
  std::vector<uint16_t> pages = stale_pages(entries);
  for (int sequence = 0; sequence < sequences(); ++sequence) {
    std::vector<float>& values = rows[sequence];
    values = random_.normals(lengths_[sequence] / entries.ratio * entries.size);
    for (int i = 0; i < std::ssize(values); ++i) {
      const uint16_t f16 = float_to_half(values[period == 0 ? i : i % (period * entries.size)]);
      pages[offset_of(entries, sequence, i)] = f16;
      values[i] = half_to_float(f16);
    }
  }
  entries.pages = harness_.input(pages).data();
  return rows;
}

std::vector<uint16_t> CompressedSteps::stale_pages(const PagedEntries& shape) const {
  return std::vector<uint16_t>(pages_.size() * shape.page_bytes() / sizeof(uint16_t), kStaleF16);
}

size_t CompressedSteps::offset_of(const PagedEntries& shape, int sequence, int value) const {
  const int position = (value / shape.size + 1) * shape.ratio - 1;
  const size_t page = pages_[sequence * pages_each_ + position / kPageTokens];
  return page * shape.page_bytes() / sizeof(uint16_t) + position % kPageTokens / shape.ratio * shape.size +
         value % shape.size;
}

}  // namespace trivet
