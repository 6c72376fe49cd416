#pragma once

#include <trivet/trivet.h>

#include <atomic>
#include <mutex>
#include <optional>

#include "chat/chat_format.h"
#include "generation/batcher.h"
#include "serving/device_choice.h"
#include "text/tokenizer/tokenizer.h"

/// What the C API's handle points to. Each member may refer to those before it.
struct trivet_model {
  trivet_model(const trivet_load_args& args, trivet::EngineOptions options);

  const trivet::Metadata& metadata() const { return model.file().metadata; }
  /// Made at its first use, so that a model with a broken template can still continue plain text.
  const trivet::ChatFormat& chat_format() const;

  trivet::Model model;
  trivet::Tokenizer tokenizer;
  trivet::DeviceChoice devices;
  trivet::Engine engine;
  trivet::Batcher batcher;
  std::atomic<bool> is_generating = false;

 private:
  mutable std::mutex chat_format_mutex_;
  mutable std::optional<trivet::ChatFormat> chat_format_;
};
