#include "engine/run/pipeline.h"

#include <algorithm>
#include <utility>

namespace trivet {

Pipeline::Pipeline(std::vector<std::unique_ptr<Stage>> stages, const Capacity& capacity,
                   ActivationLayout layout, Link::Route route)
    : stages_(std::move(stages)), layout_(std::move(layout)), held_(stages_.size()) {
  busy_.reserve(stages_.size());
  for (size_t i = 0; i < stages_.size(); ++i) {
    steps_.emplace_back(capacity);
    if (i == 0) continue;
    links_.emplace_back(stages_[i - 1]->endpoint(), stages_[i]->endpoint(), route);
    links_.back().verify(layout_.values(capacity.micro_batch));
  }
}

std::vector<LinkHealth> Pipeline::links() const {
  std::vector<LinkHealth> all;
  for (const Link& link : links_) all.push_back(link.health());
  for (const auto& stage : stages_) std::ranges::move(stage->links(), std::back_inserter(all));
  return all;
}

std::vector<CacheMemory*> Pipeline::caches() const {
  std::vector<CacheMemory*> all;
  for (const auto& stage : stages_) std::ranges::copy(stage->caches(), std::back_inserter(all));
  return all;
}

void Pipeline::push(const OnStep& on_step) {
  tick(&steps_[std::exchange(next_, (next_ + 1) % steps_.size())], on_step);
}

void Pipeline::drain(const OnStep& on_step) {
  while (std::ranges::any_of(held_, [](const Step* step) { return step != nullptr; })) tick(nullptr, on_step);
}

void Pipeline::broadcast() {
  std::ranges::fill(held_, &next_step());
  run_stages();
  std::ranges::fill(held_, nullptr);
  next_step().clear();
}

void Pipeline::run_on_last(const OnStep& on_step) {
  held_.back() = &next_step();
  finish_tick(on_step);
}

void Pipeline::abandon() {
  std::ranges::fill(held_, nullptr);
  for (Step& step : steps_) step.clear();
}

void Pipeline::tick(Step* entering, const OnStep& on_step) {
  // From the last stage back, since what arrives at a stage takes the place of what leaves it.
  for (size_t i = stages_.size() - 1; i > 0; --i) {
    held_[i] = held_[i - 1];
    if (held_[i] != nullptr) links_[i - 1].send({.words = layout_.values(held_[i]->shape.tokens)});
  }
  held_.front() = entering;
  finish_tick(on_step);
}

void Pipeline::finish_tick(const OnStep& on_step) {
  run_stages();
  if (Step* done = std::exchange(held_.back(), nullptr)) {
    on_step(*done, *stages_.back());
    done->clear();
  }
}

void Pipeline::run_stages() {
  busy_.clear();
  // The first stage comes last: it may be the CPU, whose work blocks this thread.
  for (size_t i = stages_.size(); i-- > 0;) {
    if (held_[i] == nullptr) continue;
    stages_[i]->begin(*held_[i]);
    busy_.push_back(stages_[i].get());
  }
  while (!busy_.empty()) std::erase_if(busy_, [](Stage* stage) { return !stage->advance(); });
}

}  // namespace trivet
