#pragma once

#include <trivet/kernels.h>

#include <initializer_list>
#include <string>

#include "quant/tensor_type.h"

namespace trivet::library {

/// A caller's tensor under its name. Each check throws a Refusal, or returns the argument for the next check.
/// An absent tensor passes them all, and has null data.
class Argument {
 public:
  /// In a shape: an axis of any size.
  static constexpr int64_t kAny = -1;

  static Argument required(const char* name, const trivet_tensor& tensor);
  static Argument optional(const char* name, const trivet_tensor& tensor);

  Argument floats() const;
  Argument of(int32_t type) const;
  Argument typed_as(const Argument& other) const;
  Argument shaped(std::initializer_list<int64_t> shape) const;
  Argument shaped_as(const Argument& other) const;
  Argument with_elements(int64_t count) const;
  Argument contiguous() const;
  /// For an output: refuses a stride of 0, such as an expanded tensor has.
  Argument writable() const;
  /// Refuses the tensor's shape or strides, unless `holds`.
  Argument require(bool holds, const char* need) const;

  explicit operator bool() const { return tensor_->type != TRIVET_ABSENT; }
  int rank() const { return tensor_->rank; }
  int size(int axis) const { return static_cast<int>(tensor_->shape[axis]); }
  int64_t stride(int axis) const { return tensor_->strides[axis]; }
  int64_t elements() const;
  /// The element type. Call it only after `floats` has passed.
  TensorType type() const;

  template <class Value = void>
  Value* data() const {
    return static_cast<Value*>(tensor_->data);
  }

 private:
  Argument(const char* name, const trivet_tensor& tensor) : name_(name), tensor_(&tensor) {}

  void check_description() const;
  std::string shape_text() const;

  const char* name_;
  const trivet_tensor* tensor_;
};

}  // namespace trivet::library
