#pragma once

#include <array>

#include "ops/activation.h"

namespace trivet::test {

inline constexpr std::array kActivationFunctions{Activation::Function::Identity,   Activation::Function::Silu,
                                                 Activation::Function::GeluTanh,   Activation::Function::Gelu,
                                                 Activation::Function::Sigmoid,    Activation::Function::Tanh,
                                                 Activation::Function::SquaredRelu};

}  // namespace trivet::test
