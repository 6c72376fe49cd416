// llama.cpp's test vectors: real vocabularies, with texts and their ids.
#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <sstream>
#include <string>

#include "base/os/files.h"
#include "files/model_file.h"
#include "files/vocabulary/keys.h"
#include "models/import/open_model.h"
#include "text/tokenizer/tokenizer.h"

namespace trivet {
namespace {

void expect_vectors(const Tokenizer& tokenizer, const std::string& path, bool is_lossless) {
  constexpr std::string_view kEnd = "\n__ggml_vocab_test__\n";
  std::string texts = read_file(path + ".inp");
  std::istringstream answers(read_file(path + ".out"));
  ASSERT_FALSE(texts.empty());
  for (std::string line; std::getline(answers, line);) {
    const std::string text = texts.substr(0, texts.find(kEnd));
    texts.erase(0, text.size() + kEnd.size());
    std::istringstream numbers(line);
    const std::vector<Token> expected(std::istream_iterator<Token>(numbers), {});
    EXPECT_EQ(tokenizer.encode(text, {.add_bos = false, .parse_special = false}), expected) << text;
    EXPECT_TRUE(!is_lossless || tokenizer.decode(expected) == text) << text;
  }
  EXPECT_EQ(texts, "");
}

TEST(VocabularyVectors, GiveTheirIdsAndDecodeBack) {
  const char* source = std::getenv("TRIVET_TEST_LLAMA_CPP");
  if (source == nullptr) GTEST_SKIP() << "TRIVET_TEST_LLAMA_CPP, which scripts/test sets, is not set";
  int checked = 0;
  for (const auto& entry : std::filesystem::directory_iterator(std::filesystem::path(source) / "models")) {
    if (entry.path().extension() != ".inp") continue;
    const std::filesystem::path path = entry.path().parent_path() / entry.path().stem();
    SCOPED_TRACE(path.string());
    Metadata metadata = open_model(path).metadata;
    // Qwen3.5's tokenizer composes to NFC, as ours does. Its vectors test the pattern on decomposed text, and
    // have the ids of llama.cpp, which does not normalize.
    if (path.stem() == "ggml-vocab-qwen35") metadata.set(tokenizer_keys::kNormalizerNfc, false);
    expect_vectors(Tokenizer(metadata), path.string(),
                   metadata.get<std::string>(tokenizer_keys::kModel) != kWordPieceTokenizer);
    ++checked;
  }
  EXPECT_EQ(checked, 15);
}

}  // namespace
}  // namespace trivet
