#include "files/reading/zeroed_weights.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <variant>

#include "base/arithmetic.h"
#include "files/vocabulary/keys.h"

namespace trivet {
namespace {

/// The weights beside a stretch of zeros may have this many zero bytes by chance.
constexpr uint64_t kChanceBytes = 16;

bool name_has(const StoredTensor& tensor, std::string_view part) {
  return tensor.name.find(part) != std::string::npos;
}

/// The part of a tensor that is zeros, counted from the tensor's start.
struct Overlap {
  Overlap(const StoredTensor& stored, FileRange zeros)
      : tensor(&stored),
        start(std::max(zeros.start, stored.place.start) - stored.place.start),
        end(std::min(zeros.end, stored.place.end) - stored.place.start) {}

  uint64_t size() const { return end - start; }
  bool reaches_end() const { return end == tensor->place.size(); }
  bool is_whole() const { return start == 0 && reaches_end(); }
  bool covers_whole_units(uint64_t unit) const {
    return round_up(start, unit) - start <= kChanceBytes && end % unit <= kChanceBytes;
  }

  const StoredTensor* tensor;
  uint64_t start;
  uint64_t end;
};

bool has_row_for_each_token(const StoredTensor& tensor) {
  return tensor.name.ends_with("token_embd.weight") || tensor.name == "output.weight" ||
         tensor.name.ends_with("embed_tokens_per_layer.weight") ||
         tensor.name == "backbone.embeddings.weight" || tensor.name.ends_with("embed_tokens.weight") ||
         tensor.name.ends_with("lm_head.weight");
}

uint64_t bytes_of_text_tokens(const Overlap& part, const std::vector<bool>& is_text) {
  const uint64_t row_bytes = part.tensor->row_bytes;
  uint64_t bytes = 0;
  for (uint64_t row = part.start / row_bytes; row < is_text.size() && row * row_bytes < part.end; ++row) {
    if (is_text[row])
      bytes += std::min(part.end, (row + 1) * row_bytes) - std::max(part.start, row * row_bytes);
  }
  // Under this name, Qwen4 has a table of n-grams, which goes on far beyond the tokens.
  if (part.tensor->name == "per_layer_token_embd.weight")
    bytes += part.end - std::clamp(is_text.size() * row_bytes, part.start, part.end);
  return bytes;
}

/// Whether it is a matrix through which a block adds to the residual stream.
bool is_block_output(const StoredTensor& tensor) {
  constexpr std::array kParts{".attn_output.", ".attn_out.", ".ssm_out.",  ".ffn_down.",
                              ".o_proj.",      ".out_proj.", ".down_proj."};
  return tensor.name.ends_with(".weight") &&
         std::ranges::any_of(kParts, [&](std::string_view part) { return name_has(tensor, part); });
}

/// Depth-upscaled models get identity layers, all of whose output projections are zeros.
bool is_in_identity_layer(const StoredTensor& tensor, const FileContents& file) {
  const size_t number = tensor.name.find_first_of("0123456789");
  if (!is_block_output(tensor) || number == std::string::npos) return false;
  const std::string layer = tensor.name.substr(0, tensor.name.find('.', number) + 1);
  return std::ranges::all_of(file.tensors, [&](const StoredTensor& other) {
    return !other.name.starts_with(layer) || !is_block_output(other) || file.starts_with_zeros(other);
  });
}

/// Whether whole rows of zeros in this place are something that real models have.
bool is_usual_place(const Overlap& part, const FileContents& file) {
  const StoredTensor& tensor = *part.tensor;
  if (part.is_whole()) {
    const bool is_one_expert = tensor.expert_bytes == 0 && name_has(tensor, ".experts.");
    return is_one_expert || is_in_identity_layer(tensor, file);
  }
  if (tensor.expert_bytes != 0) return part.covers_whole_units(tensor.expert_bytes);
  // Rows that pad a matrix to a round size.
  return part.reaches_end() && (has_row_for_each_token(tensor) || part.size() <= tensor.place.size() / 16);
}

}  // namespace

std::vector<bool> text_tokens(const Metadata& metadata) {
  const auto* tokens = metadata.find_if_type<std::vector<std::string>>(tokenizer_keys::kTokens);
  const auto* types = metadata.find_if_type<std::vector<int64_t>>(tokenizer_keys::kTypes);
  std::vector<bool> is_text(tokens != nullptr ? tokens->size() : 0);
  for (size_t id = 0; id < is_text.size(); ++id) {
    const std::string& spelling = (*tokens)[id];
    // Some files type their reserved tokens as normal ones.
    const bool is_marker = (spelling.starts_with('<') && spelling.ends_with('>')) ||
                           (spelling.starts_with('[') && spelling.ends_with(']'));
    const bool is_normal =
        types == nullptr || id >= types->size() || (*types)[id] <= static_cast<int64_t>(TokenType::Normal);
    is_text[id] = is_normal && !is_marker;
  }
  return is_text;
}

const StoredTensor* find_lost_tensor(FileRange zeros, const FileContents& file) {
  std::vector<Overlap> parts;
  for (const StoredTensor& tensor : file.tensors) {
    if (tensor.place.start < zeros.end && zeros.start < tensor.place.end) parts.emplace_back(tensor, zeros);
  }
  // A download stops at any byte, and leaves zeros up to the file's end. A model's own zeros are whole rows.
  const bool are_whole_rows = std::ranges::all_of(
      parts, [](const Overlap& part) { return part.covers_whole_units(part.tensor->row_bytes); });
  const bool may_be_meant = are_whole_rows && zeros.end < file.file_size;

  const auto lost_bytes = [&](const Overlap& part) -> uint64_t {
    if (part.size() <= kChanceBytes || (may_be_meant && is_usual_place(part, file))) return 0;
    if (!has_row_for_each_token(*part.tensor)) return part.size();
    if (!file.text_tokens->empty()) return bytes_of_text_tokens(part, *file.text_tokens);
    return are_whole_rows && !part.is_whole() ? 0 : part.size();
  };
  const StoredTensor* first = nullptr;
  uint64_t lost = 0;
  for (const Overlap& part : parts) {
    lost += lost_bytes(part);
    if (first == nullptr && lost > 0) first = part.tensor;
    if (lost >= kLeastLostBytes) return first;
  }
  return nullptr;
}

}  // namespace trivet
