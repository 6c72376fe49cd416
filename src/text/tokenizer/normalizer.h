#pragma once

#include <string>
#include <string_view>

#include "files/metadata.h"

namespace trivet {

/// What a tokenizer does to a text before it cuts it up: it strips accents, lowers the case, and composes to
/// Unicode's normalization form C, as far as the model asks for each.
class Normalizer {
 public:
  /// `usually_nfc` is for a file that does not say.
  Normalizer(const Metadata& metadata, bool usually_nfc);

  /// A view of `text` or of `buffer`. Bytes that are not UTF-8 stay as they are.
  std::string_view apply(std::string_view text, std::string& buffer) const;

 private:
  void append_normalized(std::string_view valid_text, std::string& result) const;

  bool nfc_;
  bool lowercase_;
  bool strip_accents_;
};

}  // namespace trivet
