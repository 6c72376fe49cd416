// guess_probe MODEL DEVICE... < TOKENS
//
// Prints the logits of a model's draft head along a text, a row on each line: the size of the sequence that
// the guesses start from, the position of the token that was guessed from, and the logits. Two sequences go
// through the text together, by prompts, plain steps and steps with a rejected draft token.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <iostream>
#include <iterator>

#include "engine/engine.h"
#include "models/import/open_model.h"
#include "serving/device_choice.h"
#include "serving/draft_head_file.h"

namespace trivet {
namespace {

constexpr std::array kPrompts{27, 1};
constexpr std::array kGuesses{3, 2};

class Walk {
 public:
  Walk(Engine& engine, std::span<const Token> text)
      : engine_(engine), text_(text), sequences_{engine.start_sequence(), engine.start_sequence()} {
    for (int i = 0; i < 2; ++i) engine.evaluate({&sequences_[i], text.first(kPrompts[i])}, 1, ignore);
  }

  bool has_room() const { return sequences_[0].size() + kGuesses[0] < std::ssize(text_); }

  void print_guesses() {
    const std::array starts{sequences_[0].size(), sequences_[1].size()};
    engine_.guess(next_runs(1), kAllLogits, [&](const Prediction& guess) -> std::optional<Token> {
      fmt::print("{} {} {}\n", starts[guess.run], guess.position, fmt::join(guess.logits, " "));
      if (guess.position + 1 == starts[guess.run] + kGuesses[guess.run]) return std::nullopt;
      return text_[guess.position + 1];
    });
  }

  void step() { engine_.evaluate(next_runs(1), 1, ignore); }

  void step_with_drafts() {
    const int first = sequences_[0].size();
    engine_.verify_drafts(next_runs(3), 1, [&](const Prediction& prediction) {
      return prediction.run == 0 && prediction.position == first;
    });
  }

 private:
  static void ignore(const Prediction& /*prediction*/) {}

  std::array<TokenRun, 2> next_runs(int count) {
    const auto run = [&](Sequence& own) { return TokenRun{&own, text_.subspan(own.size(), count), count}; };
    return {run(sequences_[0]), run(sequences_[1])};
  }

  Engine& engine_;
  std::span<const Token> text_;
  std::array<Sequence, 2> sequences_;
};

void print_all(const char* path, std::vector<std::string> device_names) {
  const std::vector<Token> text(std::istream_iterator<Token>(std::cin), {});
  Model model(open_model(path));
  find_draft_head(model);
  EngineOptions options{
      .context = 128, .micro_batch = 16, .sequences = 2, .max_draft_tokens = 3, .loads_draft_head = true};
  DeviceChoice devices;
  devices.request().names = std::move(device_names);
  Engine engine(model, {devices.for_model(options), &devices.cpu()}, options);
  Walk walk(engine, text);
  for (int round = 0; walk.has_room(); ++round) {
    walk.print_guesses();
    round % 2 == 0 ? walk.step_with_drafts() : walk.step();
  }
}

}  // namespace
}  // namespace trivet

int main(int count, char** arguments) try {
  trivet::print_all(arguments[1], {arguments + 2, arguments + count});
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
