#include "capi/kernels/argument.h"

#include <algorithm>
#include <array>
#include <limits>
#include <span>

#include "base/comma_list.h"
#include "capi/kernels/refusal.h"

namespace trivet::library {
namespace {

struct ElementType {
  const char* name;
  size_t bytes;
};

/// Indexed by the C API's element type.
constexpr std::array<ElementType, 6> kElementTypes{
    {{"absent", 1}, {"float32", 4}, {"float16", 2}, {"bfloat16", 2}, {"int32", 4}, {"bool", 1}}};

/// Whatever a caller has left in the other members of an absent tensor is never read.
constexpr trivet_tensor kAbsent{};

std::string list_text(std::span<const int64_t> numbers) {
  std::string text;
  for (const int64_t number : numbers)
    add_to_list(text, number == Argument::kAny ? "any" : std::to_string(number));
  return "[" + text + "]";
}

}  // namespace

Argument Argument::required(const char* name, const trivet_tensor& tensor) {
  if (tensor.type == TRIVET_ABSENT) refuse(TRIVET_BAD_VALUE, "{} is missing", name);
  return optional(name, tensor);
}

Argument Argument::optional(const char* name, const trivet_tensor& tensor) {
  if (tensor.type == TRIVET_ABSENT) return {name, kAbsent};
  const Argument argument(name, tensor);
  argument.check_description();
  return argument;
}

void Argument::check_description() const {
  if (static_cast<size_t>(tensor_->type) >= kElementTypes.size())
    refuse(TRIVET_BAD_TYPE, "{} has none of the types float32, float16, bfloat16, int32 and bool", name_);
  if (rank() < 0 || rank() > TRIVET_MAX_RANK)
    refuse(TRIVET_BAD_VALUE, "{} has {} axes, but may have at most {}", name_, rank(), int{TRIVET_MAX_RANK});
  int64_t count = 1;
  for (int axis = 0; axis < rank(); ++axis) {
    const int64_t length = tensor_->shape[axis];
    require(length >= 0 && length <= std::numeric_limits<int>::max(), "sizes from 0 to 2^31 - 1");
    require(!__builtin_mul_overflow(count, length, &count), "fewer than 2^63 elements");
    require(stride(axis) >= 0, "strides that are not negative");
  }
  if (data() == nullptr && count > 0)
    refuse(TRIVET_BAD_VALUE, "{} has elements, but its data is NULL", name_);
  if (reinterpret_cast<uintptr_t>(data()) % kElementTypes[tensor_->type].bytes != 0)
    refuse(TRIVET_BAD_VALUE, "{} is not aligned to its elements", name_);
}

Argument Argument::floats() const {
  if (tensor_->type == TRIVET_I32 || tensor_->type == TRIVET_BOOL) {
    refuse(TRIVET_BAD_TYPE, "{} is {}, but must be float32, float16 or bfloat16", name_,
           kElementTypes[tensor_->type].name);
  }
  return *this;
}

Argument Argument::of(int32_t type) const {
  if (*this && tensor_->type != type) {
    refuse(TRIVET_BAD_TYPE, "{} is {}, but must be {}", name_, kElementTypes[tensor_->type].name,
           kElementTypes[type].name);
  }
  return *this;
}

Argument Argument::typed_as(const Argument& other) const {
  if (*this && other && tensor_->type != other.tensor_->type) {
    refuse(TRIVET_BAD_TYPE, "{} is {}, but must be {} as {} is", name_, kElementTypes[tensor_->type].name,
           kElementTypes[other.tensor_->type].name, other.name_);
  }
  return *this;
}

Argument Argument::shaped(std::initializer_list<int64_t> shape) const {
  const auto fits = [](int64_t wanted, int64_t given) { return wanted == kAny || wanted == given; };
  if (*this && !std::ranges::equal(shape, std::span(tensor_->shape, rank()), fits))
    refuse(TRIVET_BAD_VALUE, "{} has the shape {}, but needs {}", name_, shape_text(), list_text(shape));
  return *this;
}

Argument Argument::shaped_as(const Argument& other) const {
  if (*this && other &&
      !std::ranges::equal(std::span(tensor_->shape, rank()), std::span(other.tensor_->shape, other.rank()))) {
    refuse(TRIVET_BAD_VALUE, "{} has the shape {}, but needs {} as {} has", name_, shape_text(),
           other.shape_text(), other.name_);
  }
  return *this;
}

Argument Argument::with_elements(int64_t count) const {
  if (*this && elements() != count)
    refuse(TRIVET_BAD_VALUE, "{} has the shape {}, but needs {} elements", name_, shape_text(), count);
  return *this;
}

Argument Argument::contiguous() const {
  if (elements() == 0) return *this;
  int64_t step = 1;
  for (int axis = rank() - 1; axis >= 0; step *= size(axis--))
    require(size(axis) == 1 || stride(axis) == step, "to be contiguous");
  return *this;
}

Argument Argument::writable() const {
  if (elements() == 0) return *this;
  for (int axis = 0; axis < rank(); ++axis)
    require(size(axis) == 1 || stride(axis) > 0, "no stride of 0, as it is written");
  return *this;
}

Argument Argument::require(bool holds, const char* need) const {
  if (*this && !holds) {
    refuse(TRIVET_BAD_VALUE, "{} has the shape {} and the strides {}, but needs {}", name_, shape_text(),
           list_text(std::span(tensor_->strides, rank())), need);
  }
  return *this;
}

int64_t Argument::elements() const {
  int64_t count = 1;
  for (int axis = 0; axis < rank(); ++axis) count *= size(axis);
  return count;
}

TensorType Argument::type() const {
  if (tensor_->type == TRIVET_F16) return TensorType::F16;
  return tensor_->type == TRIVET_BF16 ? TensorType::BF16 : TensorType::F32;
}

std::string Argument::shape_text() const { return list_text(std::span(tensor_->shape, rank())); }

}  // namespace trivet::library
