#pragma once

#include <trivet/trivet.h>

#include <atomic>

#include "engine/device_choice.h"
#include "generation/generator.h"
#include "text/tokenizer.h"

/// What the C API's handle points to. Each member may refer to those before it.
struct trivet_model {
  trivet_model(const trivet_load_args& args, trivet::EngineOptions options);

  const trivet::Metadata& metadata() const { return model.file().metadata; }

  trivet::Model model;
  trivet::Tokenizer tokenizer;
  trivet::DeviceChoice devices;
  trivet::Engine engine;
  trivet::Generator generator;
  std::atomic<bool> is_generating = false;
};
