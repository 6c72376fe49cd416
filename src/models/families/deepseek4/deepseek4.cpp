// DeepSeek-V4: compressed attention and a mixture of experts, joined by hyper-connections.
#include "models/architectures.h"
#include "models/families/deepseek4/attention.h"
#include "models/families/deepseek4/hyper_connection.h"

namespace trivet {
namespace deepseek {
namespace {

using Place = HyperConnection::Place;

class AttentionBlock final : public Mixer {
 public:
  AttentionBlock(const WeightReader& weights, const Config& config)
      : entrance_(weights, config.streams, weights.layer() == 0 ? Place::First : Place::Between, "hc_attn",
                  weights.norm("attn_norm", weights.hyperparameters().width)),
        attention_(weights, config.attention) {}

  void forward(const Pass& pass, const Batch& batch) const override {
    entrance_.forward(pass);
    attention_.forward(pass, batch.whole);
  }

 private:
  HyperConnection entrance_;
  Attention attention_;
};

class ExpertBlock final : public FeedForward {
 public:
  ExpertBlock(const WeightReader& weights, const Config& config)
      : entrance_(weights, config.streams, Place::Between, "hc_ffn",
                  weights.norm("ffn_norm", weights.hyperparameters().width)),
        experts_(weights, config.experts[weights.layer()]) {
    if (weights.layer() + 1 == weights.hyperparameters().layers)
      exit_.emplace(weights.outside_layers(), config.streams, Place::Last, "output_hc");
  }

  void forward(const Pass& pass) const override {
    entrance_.forward(pass);
    experts_.store(pass, pass.residual, pass.residual);
    if (exit_) exit_->forward(pass);
  }

 private:
  HyperConnection entrance_;
  MixtureOfExperts experts_;
  std::optional<HyperConnection> exit_;
};

}  // namespace
}  // namespace deepseek

LayerBuilder deepseek4(Settings& settings, const ModelFile& file, Hyperparameters& model) {
  const deepseek::Config config = deepseek::read_config(settings, file, model);
  model.carried_widths = deepseek::HyperConnection::carried_widths(config.streams, model.width);
  model.row_split_obstacle = "its blocks write to several residual streams, which a row split cannot sum";
  return [=](const WeightReader& weights) {
    return Layer{std::make_unique<deepseek::AttentionBlock>(weights, config),
                 std::make_unique<deepseek::ExpertBlock>(weights, config)};
  };
}

}  // namespace trivet
