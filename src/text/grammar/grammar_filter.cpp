#include "text/grammar/grammar_filter.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "base/fail.h"
#include "text/grammar/automaton_memory.h"
#include "text/grammar/matcher.h"

namespace trivet {
namespace {

/// Filters run on threads that all requests share, so their work is rate-limited. A filter earns this much
/// with each token, can save up to the larger amount, and fails its own request when it runs out.
constexpr int64_t kWorkForEachToken = 60'000;
constexpr int64_t kMaxSavedWork = 4'000'000;

constexpr size_t kMaxAutomatonBytes = size_t{128} << 20;
constexpr size_t kMasksToKeep = 64;

std::vector<std::string> spellings_of(const Tokenizer& tokenizer) {
  std::vector<std::string> spellings(tokenizer.size());
  for (Token token = 0; token < tokenizer.size(); ++token) {
    if (tokenizer.ends_reply(token)) continue;
    if (const std::string_view control = tokenizer.control_spelling(token); !control.empty()) {
      spellings[token] = kControlMark + std::string(control);
    } else if (tokenizer.piece(token).find(kControlMark) == std::string_view::npos) {
      spellings[token] = tokenizer.piece(token);
    }
  }
  return spellings;
}

}  // namespace

class GrammarVocabulary::Filter final : public TokenFilter {
 public:
  Filter(const GrammarVocabulary& vocabulary, Grammar grammar, Grammar::Rule root)
      : vocabulary_(vocabulary), matcher_(std::move(grammar), root), state_(matcher_.start()) {
    if (state_ == Matcher::kDead) throw Error("no value meets the schema");
  }

  bool allows(Token token) override {
    if (token >= vocabulary_.tokenizer_.size()) return false;
    if (vocabulary_.tokenizer_.ends_reply(token)) return matcher_.is_complete(state_);
    const Account account(*this);
    return !vocabulary_.spellings_[token].empty() && after(token, /*is_chosen=*/false) != Matcher::kDead;
  }

  std::vector<Token> allowed() override {
    const Account account(*this);
    const Mask& mask = mask_of_state();
    std::vector<uint64_t> bits = mask.sure;
    for (const Token token : mask.guarded) {
      if (after(token, /*is_chosen=*/false) != Matcher::kDead) add(token, bits);
    }
    size_t count = 0;
    for (const uint64_t word : bits) count += std::popcount(word);
    if (count == 0 && !fault_.empty()) throw Error(fault_);
    std::vector<Token> tokens;
    tokens.reserve(count);
    for (size_t word = 0; word < bits.size(); ++word) {
      for (uint64_t rest = bits[word]; rest != 0; rest &= rest - 1)
        tokens.push_back(static_cast<Token>(64 * word + std::countr_zero(rest)));
    }
    return tokens;
  }

  void accept(Token token) override {
    saved_work_ = std::min(saved_work_ + kWorkForEachToken, kMaxSavedWork);
    const Account account(*this);
    fault_.clear();
    const Matcher::State state = after(token, /*is_chosen=*/true);
    if (state == Matcher::kDead) throw Error(fault_.empty() ? "the reply has left its grammar" : fault_);
    state_ = state;
    settled_ = text_.size();
    if (matcher_.is_crowded()) {
      state_ = matcher_.keep_only(state_);
      masks_.clear();
    }
  }

 private:
  /// While it lives, the thread's work and the automata's growth are charged to the filter.
  class Account {
   public:
    explicit Account(Filter& filter) : filter_(filter) {
      if (filter.automaton_bytes_ > kMaxAutomatonBytes)
        fail("the schema is too costly: it takes more than the limit of {} MiB", kMaxAutomatonBytes >> 20);
    }
    ~Account() {
      filter_.saved_work_ -= budget_.work_spent();
      filter_.automaton_bytes_ += automaton_bytes - bytes_before_;
    }

   private:
    Filter& filter_;
    Budget budget_{"the schema is too costly: the next token", filter_.saved_work_};
    size_t bytes_before_ = automaton_bytes;
  };

  /// The tokens that a state allows.
  struct Mask {
    /// A bit for each token.
    std::vector<uint64_t> sure;
    /// The tokens that reach a guard, and so depend on the text as well as the state.
    std::vector<Token> guarded;
  };

  static void add(Token token, std::vector<uint64_t>& bits) { bits[token / 64] |= uint64_t{1} << token % 64; }

  const Mask& mask_of_state() {
    if (const auto known = masks_.find(state_); known != masks_.end()) return known->second;
    Mask mask{std::vector<uint64_t>(vocabulary_.spellings_.size() / 64 + 1)};
    for (const Token token : vocabulary_.ends_) {
      if (matcher_.is_complete(state_)) add(token, mask.sure);
    }
    // By depth: the state before the node's byte, and whether the way there passed a guard.
    std::vector<std::pair<Matcher::State, bool>> path(vocabulary_.trie_.height + 1, {state_, false});
    const std::vector<TokenTrie::Node>& nodes = vocabulary_.trie_.nodes;
    for (size_t index = 0; index < nodes.size();) {
      const TokenTrie::Node& node = nodes[index];
      const Matcher::State state = matcher_.next(path[node.depth].first, node.byte);
      index = state == Matcher::kDead ? node.skip : index + 1;
      if (state == Matcher::kDead) continue;
      const bool is_guarded = path[node.depth].second || matcher_.passed_masking_guard(state);
      path[node.depth + 1] = {state, is_guarded};
      if (node.token >= 0) is_guarded ? mask.guarded.push_back(node.token) : add(node.token, mask.sure);
    }
    if (masks_.size() == kMasksToKeep) masks_.clear();
    return masks_[state_] = std::move(mask);
  }

  /// The state after a token, whose bytes it leaves at the end of `text_`. Guards that do not mask tokens are
  /// checked only if `is_chosen`.
  Matcher::State after(Token token, bool is_chosen) {
    const Matcher::GuardTest holds = [this, is_chosen](const Guard& guard) {
      if (!is_chosen && !guard.masks_tokens) return true;
      std::optional<std::string> fault = guard.fault(text_, settled_);
      if (fault) fault_ = *fault;
      return !fault;
    };
    text_.resize(settled_);
    Matcher::State state = state_;
    for (const char byte : vocabulary_.spellings_[token]) {
      text_ += byte;
      state = matcher_.next(state, byte, holds);
      if (state == Matcher::kDead) break;
    }
    return state;
  }

  const GrammarVocabulary& vocabulary_;
  Matcher matcher_;
  Matcher::State state_;
  std::map<Matcher::State, Mask> masks_;
  /// The reply so far is the first `settled_` bytes.
  std::string text_;
  size_t settled_ = 0;
  /// The message of the last guard that failed.
  std::string fault_;
  int64_t saved_work_ = kMaxSavedWork;
  size_t automaton_bytes_ = 0;
};

GrammarVocabulary::GrammarVocabulary(const Tokenizer& tokenizer)
    : tokenizer_(tokenizer), spellings_(spellings_of(tokenizer)), trie_(spellings_) {
  for (Token token = 0; token < tokenizer.size(); ++token) {
    if (tokenizer.ends_reply(token)) ends_.push_back(token);
  }
}

std::string GrammarVocabulary::markup(std::string_view text) const {
  std::string marked(text);
  size_t place = 0;
  for (const Token token : tokenizer_.encode(text, {.add_bos = false})) {
    const std::string_view control = tokenizer_.control_spelling(token);
    const size_t found = control.empty() ? std::string::npos : marked.find(control, place);
    // A control token may also stand for a byte that has no token.
    if (found == std::string::npos) continue;
    marked.insert(found, 1, kControlMark);
    place = found + 1 + control.size();
  }
  return marked;
}

std::unique_ptr<TokenFilter> GrammarVocabulary::filter(Grammar grammar, Grammar::Rule root) const {
  return std::make_unique<Filter>(*this, std::move(grammar), root);
}

}  // namespace trivet
