#include "link/link.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

#include "base/fail.h"
#include "base/log.h"
#include "link/local_endpoint.h"
#include "ops/checksum.h"

namespace trivet {
namespace {

constexpr int kLongPatternWords = 1 << 18;
constexpr int kShortPatternWords = 1021;

bool can_pull(Endpoint& from, Endpoint& to) {
  auto* const source = dynamic_cast<LocalEndpoint*>(&from);
  auto* const sink = dynamic_cast<LocalEndpoint*>(&to);
  return source != nullptr && sink != nullptr && sink->connect(*source);
}

/// Pseudo-random words. Sending them and then their complement makes every bit change, and a new seed makes
/// them differ from any stale data.
std::vector<uint32_t> pattern_for(const Transfer& transfer, uint32_t seed, bool inverted) {
  std::vector<uint32_t> words(transfer.bytes() / sizeof(uint32_t));
  for (int i = 0; i < transfer.words; ++i) words[i] = checksum_term(seed, i) ^ (inverted ? ~0U : 0U);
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

void Link::move(const Transfer& transfer, Direction direction) {
  if (route_ == Route::Direct)
    return dynamic_cast<LocalEndpoint&>(to(direction))
        .pull(dynamic_cast<LocalEndpoint&>(from(direction)), transfer);
  to(direction).upload(transfer, from(direction).download(transfer));
}

bool Link::try_to_send(const Transfer& transfer, Direction direction) {
  const uint32_t serial = next_serial();
  from(direction).open(serial);
  from(direction).add_checksums(transfer);
  to(direction).open(serial);
  move(transfer, direction);
  to(direction).check(transfer, 0);
  return to(direction).damaged().none();
}

void Link::send(const Transfer& transfer, Direction direction) {
  for (int attempt = 1; !try_to_send(transfer, direction); ++attempt) note_damage(attempt);
}

bool Link::passes_patterns(int words, Direction direction) {
  const Transfer transfer{.words = words, .is_pattern = true};
  const uint32_t seed = scramble(next_serial());
  for (const bool inverted : {false, true}) {
    const std::vector<uint32_t> pattern = pattern_for(transfer, seed, inverted);
    from(direction).upload(transfer, std::as_bytes(std::span(pattern)));
    if (!try_to_send(transfer, direction)) return false;
    if (std::memcmp(to(direction).download(transfer).data(), pattern.data(), sizeof(uint32_t) * words) != 0)
      return false;
  }
  return true;
}

void Link::verify(int words) {
  const auto passes = [&](int most) {
    return passes_patterns(std::min(words, most), Direction::Forward) &&
           passes_patterns(std::min(words, most), Direction::Back);
  };
  // Drivers use different paths for short and long copies, so both are tested.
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
