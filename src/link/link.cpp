#include "link/link.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

#include "base/fail.h"
#include "base/log.h"
#include "link/port.h"
#include "ops/checksum.h"

namespace trivet {
namespace {

constexpr int kLongPatternWords = 1 << 18;
constexpr int kShortPatternWords = 1021;

bool can_pull(Endpoint& from, Endpoint& to) {
  auto* const source = dynamic_cast<Port*>(&from);
  auto* const sink = dynamic_cast<Port*>(&to);
  return source != nullptr && sink != nullptr && sink->connect(*source);
}

/// Noise, and then its opposite, so that every bit has to change. No earlier transfer looks like either.
std::vector<uint32_t> pattern_for(const Parcel& parcel, uint32_t seed, bool inverted) {
  std::vector<uint32_t> words(parcel.bytes() / sizeof(uint32_t));
  for (int i = 0; i < parcel.words; ++i) words[i] = checksum_term(seed, i) ^ (inverted ? ~0U : 0U);
  return words;
}

}  // namespace

uint32_t next_serial() {
  static std::atomic<uint32_t> serial;
  return ++serial;
}

Link::Link(Endpoint& first, Endpoint& second, Route wanted)
    : first_(&first),
      second_(&second),
      route_(wanted == Route::Direct && can_pull(first, second) && can_pull(second, first)
                 ? wanted
                 : Route::ThroughHost) {}

std::string Link::name() const { return fmt::format("between {} and {}", first_->name(), second_->name()); }

void Link::move(const Parcel& parcel, Direction direction) {
  if (route_ == Route::Direct)
    return dynamic_cast<Port&>(to(direction)).pull(dynamic_cast<Port&>(from(direction)), parcel);
  to(direction).upload(parcel, from(direction).download(parcel));
}

bool Link::try_to_carry(const Parcel& parcel, Direction direction) {
  const uint32_t serial = next_serial();
  from(direction).open(serial);
  from(direction).seal(parcel);
  to(direction).open(serial);
  move(parcel, direction);
  to(direction).check(parcel, 0);
  return to(direction).damaged().none();
}

void Link::carry(const Parcel& parcel, Direction direction) {
  for (int attempt = 1; !try_to_carry(parcel, direction); ++attempt) note_damage(attempt);
}

bool Link::passes_patterns(int words, Direction direction) {
  const Parcel parcel{.words = words, .is_pattern = true};
  const uint32_t seed = scramble(next_serial());
  for (const bool inverted : {false, true}) {
    const std::vector<uint32_t> pattern = pattern_for(parcel, seed, inverted);
    from(direction).upload(parcel, std::as_bytes(std::span(pattern)));
    if (!try_to_carry(parcel, direction)) return false;
    if (std::memcmp(to(direction).download(parcel).data(), pattern.data(), sizeof(uint32_t) * words) != 0)
      return false;
  }
  return true;
}

void Link::verify(int words) {
  const auto passes = [&](int most) {
    return passes_patterns(std::min(words, most), Direction::Forward) &&
           passes_patterns(std::min(words, most), Direction::Back);
  };
  // Drivers send short copies by another way than long ones.
  for (int attempt = 1; !passes(kLongPatternWords) || !passes(kShortPatternWords); ++attempt)
    note_damage(attempt);
}

void Link::note_damage(int attempt) {
  if (attempt == kAttempts) {
    fail(
        "the link {} damaged data {} times in a row, even through host memory; run `trivet doctor`, or use "
        "one device",
        name(), kAttempts);
  }
  if (damaged_transfers_++ == 0) {
    log_warning(fmt::format(
        "the link {} damaged data, which {}; results are not affected, but run `trivet doctor` to find the "
        "cause",
        name(), route_ == Route::Direct ? "now goes through host memory instead" : "is being sent again"));
  }
  route_ = Route::ThroughHost;
}

}  // namespace trivet
