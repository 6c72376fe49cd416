#include "files/views/tensor_views.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <utility>

#include "quant/decode.h"

namespace trivet {
namespace {

/// Cuts a range of rows where it crosses a multiple of `period`, and calls visit(first, count) for each
/// piece.
template <class Visit>
void for_each_piece(int64_t first, int64_t count, int64_t period, Visit visit) {
  for (int64_t row = first; row < first + count;) {
    const int64_t length = std::min(first + count - row, period - row % period);
    visit(row, length);
    row += length;
  }
}

/// Copies one value of a float format. Constant sizes let the compiler do without a call.
void copy_value(std::byte* to, const std::byte* from, size_t size) {
  if (size == sizeof(float)) {
    std::memcpy(to, from, sizeof(float));
  } else {
    std::memcpy(to, from, sizeof(uint16_t));
  }
}

/// How many of `rows`, from the first on, lie so close together that one read should cover them.
size_t count_close_rows(std::span<const int64_t> rows) {
  constexpr int64_t kSpareRows = 256;
  int64_t least = rows.front();
  int64_t most = least;
  for (size_t i = 1; i < rows.size(); ++i) {
    least = std::min(least, rows[i]);
    most = std::max(most, rows[i]);
    if (most - least > 2 * static_cast<int64_t>(i) + kSpareRows) return i;
  }
  return rows.size();
}

/// Reads a tensor one whole matrix at a time. Threads share matrices, and each keeps its last one alive, so
/// that many small reads of one matrix cost one read of the file.
class SharedMatrices {
 public:
  explicit SharedMatrices(Tensor source) : source_(std::move(source)) {}

  /// Valid until this thread's next call.
  std::span<const std::byte> matrix(int64_t index) {
    thread_local std::shared_ptr<const Matrix> kept;
    const std::lock_guard lock(mutex_);
    kept = in_use_[index].lock();
    if (kept == nullptr) {
      const auto fresh = std::make_shared<Matrix>();
      fresh->rows = source_.read_rows(index * source_.shape[1], source_.shape[1], fresh->scratch);
      in_use_[index] = kept = fresh;
    }
    return kept->rows;
  }

 private:
  struct Matrix {
    std::vector<std::byte> scratch;
    std::span<const std::byte> rows;
  };

  Tensor source_;
  std::mutex mutex_;
  std::map<int64_t, std::weak_ptr<const Matrix>> in_use_;
};

}  // namespace

Tensor pick_rows(const Tensor& source, std::vector<int64_t> shape, IndexMap source_row) {
  Tensor view = source;
  view.shape = std::move(shape);
  view.make_rows = [source, source_row = std::move(source_row)](int64_t first, int64_t count,
                                                                std::byte* out) {
    std::vector<int64_t> rows(count);
    for (int64_t i = 0; i < count; ++i) rows[i] = source_row(first + i);
    std::vector<std::byte> scratch;
    const size_t stride = row_bytes(source.type, source.columns());
    for (std::span<const int64_t> rest = rows; !rest.empty();) {
      const std::span<const int64_t> close = rest.first(count_close_rows(rest));
      const auto [least, most] = std::ranges::minmax(close);
      const std::span<const std::byte> covered = source.read_rows(least, most - least + 1, scratch);
      for (const int64_t row : close) out = std::copy_n(&covered[(row - least) * stride], stride, out);
      rest = rest.subspan(close.size());
    }
  };
  return view;
}

Tensor pick_columns(const Tensor& source, int64_t columns, const IndexMap& source_column) {
  Tensor view = source;
  view.shape.front() = columns;
  view.make_rows = [source, columns, source_column](int64_t first, int64_t count, std::byte* out) {
    std::vector<std::byte> scratch;
    const std::span<const std::byte> rows = source.read_rows(first, count, scratch);
    const size_t size = row_bytes(source.type, 1);
    std::vector<int64_t> picked(columns);
    for (int64_t i = 0; i < columns; ++i) picked[i] = source_column(i);
    for (int64_t row = 0; row < count; ++row) {
      for (const int64_t column : picked) {
        copy_value(out, &rows[(row * source.columns() + column) * size], size);
        out += size;
      }
    }
  };
  return view;
}

Tensor reorder_outputs(const Tensor& source, IndexMap source_output) {
  if (source.shape.size() == 1) return pick_columns(source, source.columns(), source_output);
  return pick_rows(source, source.shape, std::move(source_output));
}

Tensor transpose(const Tensor& source) {
  Tensor view = source;
  std::swap(view.shape[0], view.shape[1]);
  view.make_rows = [source, matrices = std::make_shared<SharedMatrices>(source)](int64_t first, int64_t count,
                                                                                 std::byte* out) {
    const int64_t width = source.shape[0];
    const int64_t height = source.shape[1];
    const size_t size = row_bytes(source.type, 1);
    for_each_piece(first, count, width, [&](int64_t row, int64_t length) {
      const std::span<const std::byte> matrix = matrices->matrix(row / width);
      for (int64_t y = 0; y < height; ++y) {
        for (int64_t x = 0; x < length; ++x) {
          copy_value(out + ((row - first + x) * height + y) * size,
                     &matrix[(y * width + row % width + x) * size], size);
        }
      }
    });
  };
  return view;
}

Tensor stack(std::vector<Tensor> parts) {
  Tensor view{.name = parts.front().name, .type = parts.front().type, .shape = parts.front().shape};
  view.shape.push_back(std::ssize(parts));
  view.make_rows = [parts = std::move(parts)](int64_t first, int64_t count, std::byte* out) {
    const int64_t rows = parts.front().rows();
    std::vector<std::byte> scratch;
    for_each_piece(first, count, rows, [&](int64_t row, int64_t length) {
      out = std::ranges::copy(parts[row / rows].read_rows(row % rows, length, scratch), out).out;
    });
  };
  return view;
}

Tensor concatenate_rows(std::vector<Tensor> parts) {
  Tensor view{.name = parts.front().name, .type = parts.front().type, .shape = {parts.front().columns(), 0}};
  // Each part is filed under the row at which it starts.
  const auto starts = std::make_shared<std::map<int64_t, Tensor>>();
  for (Tensor& part : parts)
    view.shape[1] += starts->emplace(view.shape[1], std::move(part)).first->second.rows();
  view.make_rows = [starts](int64_t first, int64_t count, std::byte* out) {
    std::vector<std::byte> scratch;
    for (int64_t row = first; row < first + count;) {
      const auto& [start, part] = *std::prev(starts->upper_bound(row));
      const int64_t length = std::min(first + count, start + part.rows()) - row;
      out = std::ranges::copy(part.read_rows(row - start, length, scratch), out).out;
      row += length;
    }
  };
  view.prefetch_row = [starts](int64_t row) {
    const auto& [start, part] = *std::prev(starts->upper_bound(row));
    if (part.prefetch_row) part.prefetch_row(row - start);
  };
  return view;
}

Tensor widen(const Tensor& source, float (*change)(float)) {
  Tensor view = source;
  view.type = TensorType::F32;
  view.make_rows = [source, change](int64_t first, int64_t count, std::byte* out) {
    std::vector<std::byte> scratch;
    const std::span values(reinterpret_cast<float*>(out), count * source.columns());
    decode_weights(source.type, source.read_rows(first, count, scratch).data(), values);
    if (change != nullptr) std::ranges::transform(values, values.begin(), change);
  };
  return view;
}

Tensor as_matrix(const Tensor& source) {
  if (source.shape.size() == 2) return source;
  const int64_t rows = source.shape.size() > 1 ? source.shape.back() : 1;
  const int64_t joined = source.rows() / std::max<int64_t>(rows, 1);
  Tensor view{.name = source.name, .type = source.type, .shape = {source.columns() * joined, rows}};
  view.make_rows = [source, joined](int64_t first, int64_t count, std::byte* out) {
    std::vector<std::byte> scratch;
    std::ranges::copy(source.read_rows(first * joined, count * joined, scratch), out);
  };
  return view;
}

Tensor in_rows(const Tensor& vector, int64_t rows) {
  const int64_t columns = vector.columns() / rows;
  Tensor view{.name = vector.name, .shape = {columns, rows}};
  view.make_rows = [vector, columns](int64_t first, int64_t count, std::byte* out) {
    std::memcpy(out, &vector.to_floats()[first * columns], sizeof(float) * count * columns);
  };
  return view;
}

Tensor renamed(Tensor tensor, std::string name) {
  tensor.name = std::move(name);
  return tensor;
}

}  // namespace trivet
