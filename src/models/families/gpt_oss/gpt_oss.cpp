// gpt-oss: attention with sinks, over a short window in every other layer, and experts with a clamped SwiGLU.
#include <climits>

#include "models/architectures.h"
#include "models/blocks/mixture.h"
#include "models/blocks/self_attention.h"

namespace trivet {
namespace {

/// For each layer, 1 if it has the window. The file gives such a list, or the period at which a layer sees
/// everything.
std::vector<int> read_windowed_layers(Settings& settings, int layers) {
  constexpr std::string_view kKey = "attention.sliding_window_pattern";
  if (settings.holds_list(kKey)) return settings.integers_by_layer(kKey, layers, 0, 1);
  const int period = settings.integer(kKey, 0, INT_MAX, 2);
  std::vector<int> windowed(layers);
  for (int layer = 0; layer < layers; ++layer)
    windowed[layer] = period == 0 || (layer + 1) % period != 0 ? 1 : 0;
  return windowed;
}

}  // namespace

LayerBuilder gpt_oss(Settings& settings, const ModelFile& file, Hyperparameters& model) {
  read_attention(settings, file, model, YarnRamp::Exact);
  if (model.window == 0) settings.refuse("attention.sliding_window", "is missing");
  const std::vector<int> windowed = read_windowed_layers(settings, model.layers);
  std::optional<Rotation> window_rotation;
  if (settings.contains(kWindowRopeBaseKey)) {
    window_rotation = read_rotation(settings, model.head_size, model.trained_context,
                                    file.find(kRopeDivisorsTensor), kWindowRopeBaseKey, YarnRamp::Exact);
  }
  const auto mixtures =
      MixtureOfExperts::read_styles(settings, model,
                                    {.gating = MixtureOfExperts::Gating::SoftmaxOfChosen,
                                     .norm = "post_attention_norm",
                                     .activation = {.limit = 7, .sharpness = 1.702F, .up_offset = 1},
                                     .has_biases = true});
  settings.ignore("feed_forward_length");
  return [=](const WeightReader& weights) {
    using Reach = SelfAttention::Reach;
    const bool has_window = windowed[weights.layer()] != 0;
    const SelfAttention::Style attention{
        .pairing = Rope::Pairing::Halves,
        .has_sinks = true,
        .reach = has_window ? Reach::WindowCache : Reach::Everything,
        .rotation = has_window && window_rotation ? &*window_rotation : nullptr};
    return Layer{std::make_unique<SelfAttention>(weights, attention),
                 std::make_unique<MixtureOfExperts>(weights, mixtures[weights.layer()])};
  };
}

}  // namespace trivet
