#include "files/vocabulary/pre_tokenizers.h"

#include <algorithm>
#include <string>

#include "base/comma_list.h"
#include "base/fail.h"
#include "base/printable.h"

namespace trivet {
namespace {

constexpr std::string_view kLlama3Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kQwen2Pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
                                           R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kTekkenPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kQwen35Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
    R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kO200kPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kThreeDigitsPattern = R"(\p{N}{1,3})";
constexpr std::string_view kHanAndKanaPattern = "[\u4E00-\u9FA5\u3040-\u309F\u30A0-\u30FF]+";
/// Holds literal CR and LF characters, not escapes, to compare equal to the pattern in tokenizer.json.
constexpr std::string_view kDeepSeekPattern =
    R"([!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+)"
    "|[^\r\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+[\r\n]*|\\s*[\r\n]+|\\s+(?!\\S)|\\s+";

constexpr std::string_view kLineBreakPattern = "[\r\n]";
constexpr std::string_view kAsianScriptsPattern = "[\u4E00-\u9FA5\u0800-\u4E00\uAC00-\uD7FF]+";
/// The letters that have a case, as DeepSeek LLM lists them.
constexpr std::string_view kCasedLettersPattern =
    "\\s?[A-Za-z\u00B5\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u01BA\u01BC-\u01BF\u01C4-\u0293\u0295-\u02AF"
    "\u0370-\u0373\u0376\u0377\u037B-\u037D\u037F\u0386\u0388-\u038A\u038C\u038E-\u03A1\u03A3-\u03F5"
    "\u03F7-\u0481\u048A-\u052F\u0531-\u0556\u10A0-\u10C5\u13A0-\u13F5\u13F8-\u13FD\u1C90-\u1CBA"
    "\u1CBD-\u1CBF\u1D00-\u1D2B\u1D6B-\u1D77\u1D79-\u1D9A\u1E00-\u1F15\u1F18-\u1F1D\u1F20-\u1F45"
    "\u1F48-\u1F4D\u1F50-\u1F57\u1F59\u1F5B\u1F5D\u1F5F-\u1F7D\u1F80-\u1FB4\u1FB6-\u1FBC\u1FBE"
    "\u1FC2-\u1FC4\u1FC6-\u1FCC\u1FD0-\u1FD3\u1FD6-\u1FDB\u1FE0-\u1FEC\u1FF2-\u1FF4\u1FF6-\u1FFC\u2102"
    "\u2107\u210A-\u2113\u2115\u2119-\u211D\u2124\u2126\u2128\u212A-\u212D\u212F-\u2134\u2139"
    "\u213C-\u213F\u2145-\u2149\u214E\u2183\u2184\u2C00-\u2C7B\u2C7E-\u2CE4\u2CEB-\u2CEE\u2CF2\u2CF3"
    "\uA640-\uA66D\uA680-\uA69B\uA722-\uA76F\uA771-\uA787\uA78B-\uA78E\uAB70-\uABBF\uFB00-\uFB06"
    "\uFB13-\uFB17\uFF21-\uFF3A\uFF41-\uFF5A\U00010400-\U0001044F\U000104B0-\U000104D3\U000104D8-\U000104FB"
    "\U00010C80-\U00010CB2\U00010CC0-\U00010CF2\U000118A0-\U000118DF\U0001E900-\U0001E943]+";
constexpr std::string_view kDeepSeekSignsPattern =
    "\\s?[!-/:-~\uFF01-\uFF0F\uFF1A-\uFF5E\u2018-\u201F\u3000-\u3002]+";

constexpr std::string_view kBloomPattern = " ?[^(\\s|.,!?\u2026\u3002\uFF0C\u3001\u0964\u06D4\u060C)]+";

/// As Tekken's, but a number is cut into threes from its end.
constexpr std::string_view kTekkenThreesPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))|\p{N}{1,2})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr std::string_view kMiniCpmPattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}+)"
                                             R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

/// Holds literal CR and LF characters, not escapes, to compare equal to the pattern in tokenizer.json.
constexpr std::string_view kSeedCoderPattern =
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1}"
    "| ?[^\\s\\p{L}\\p{N}\r\n]+|\\s*[\r\n]+|\\s+(?!\\S)|\\s+";

constexpr std::string_view kBailingPattern = R"('(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N})"
                                             R"(| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+)";

/// As Qwen2's, without the English contractions.
constexpr std::string_view kUfakzekaPattern =
    R"([^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

}  // namespace

const std::vector<PreTokenizerFamily>& pre_tokenizer_families() {
  static const std::vector<PreTokenizerFamily> kFamilies{
      {.names = {"gpt-2", "phi-2", "mellum", "gigachat", "a.x-4.0", "trillion", "granite-docling", "jais",
                 "exaone4", "roberta-bpe"},
       .patterns = {kGpt2Pattern}},
      {.names = {"olmo", "mpt"}, .patterns = {kGpt2Pattern}, .nfc = true},
      {.names = {"smollm", "starcoder", "refact", "codeshell", "minerva-7b", "exaone", "mellum2",
                 "command-r"},
       .patterns = {kDigitPattern, kGpt2Pattern}},
      {.names = {"falcon"}, .patterns = {R"([\p{P}$+<=>^~|`]+)", kGpt2Pattern, "[0-9][0-9][0-9]"}},
      {.names = {"llama-bpe", "llama3", "llama-v3", "falcon3", "falcon-h1", "midm-2.0", "lfm2",
                 "jina-v5-nano"},
       .patterns = {kLlama3Pattern},
       .ignore_merges = true,
       .adds_bos = true},
      {.names = {"glm4", "glm5"}, .patterns = {kLlama3Pattern}, .ignore_merges = true},
      {.names = {"smaug-bpe", "dbrx", "chatglm-bpe"}, .patterns = {kLlama3Pattern}},
      {.names = {"minicpm5"}, .patterns = {kThreeDigitsPattern, kMiniCpmPattern}, .ignore_merges = true},
      {.names = {"qwen2", "deepseek-r1-qwen", "f2llmv2"}, .patterns = {kQwen2Pattern}, .nfc = true},
      {.names = {"stablelm2", "megrez", "kormo", "hunyuan", "solar-open", "grok-2", "domyn-edge"},
       .patterns = {kQwen2Pattern}},
      {.names = {"qwen35"}, .patterns = {kQwen35Pattern}, .nfc = true},
      {.names = {"seed-coder"}, .patterns = {kSeedCoderPattern}},
      {.names = {"ufakzeka"}, .patterns = {kUfakzekaPattern}},
      {.names = {"bailingmoe", "bailingmoe2", "llada-moe"}, .patterns = {kBailingPattern}},
      {.names = {"gpt-4o", "llama4", "inkling2"}, .patterns = {kO200kPattern}, .ignore_merges = true},
      {.names = {"minimax-m2", "kanana2", "talkie"}, .patterns = {kO200kPattern}},
      {.names = {"tekken", "pixtral"}, .patterns = {kTekkenPattern}, .ignore_merges = true, .adds_bos = true},
      {.names = {"tekken-num3"}, .patterns = {kTekkenThreesPattern}, .ignore_merges = true, .adds_bos = true},
      {.names = {"deepseek-v3", "joyai-llm", "hunyuan-dense", "hy_v4"},
       .patterns = {kThreeDigitsPattern, kHanAndKanaPattern, kDeepSeekPattern}},
      {.names = {"deepseek-coder"},
       .patterns = {kLineBreakPattern, R"(\s?\p{L}+)", R"(\s?\p{P}+)", kAsianScriptsPattern, kDigitPattern}},
      {.names = {"deepseek-llm"},
       .patterns = {kLineBreakPattern, kCasedLettersPattern, kDeepSeekSignsPattern, R"(\s+$)",
                    kAsianScriptsPattern, R"(\p{N}+)"}},
      {.names = {"bloom", "poro-chat", "gpt3-finnish"}, .patterns = {kBloomPattern}},
      {.names = {"viking"}, .patterns = {kBloomPattern, kDigitPattern}},
  };
  return kFamilies;
}

const PreTokenizerFamily& pre_tokenizer_family(std::string_view name) {
  std::string known;
  for (const PreTokenizerFamily& family : pre_tokenizer_families()) {
    if (std::find(family.names.begin(), family.names.end(), name) != family.names.end()) return family;
    add_to_list(known, family.names.front());
  }
  fail("the model's pre-tokenizer '{}' (tokenizer.ggml.pre) is not supported; use a model with one of: {}",
       printable(name), known);
}

}  // namespace trivet
