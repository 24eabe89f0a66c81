#include "rankwise/data/padding.hpp"

#include <algorithm>
#include <cstring>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/data/elements.hpp"
#include "rankwise/data/row_slices.hpp"

namespace rankwise {
namespace {

using detail::concat;

// A contiguous array that is being filled in.
class Canvas {
 public:
  Canvas(DType dtype, const Shape& shape) : dtype_(dtype), shape_(shape) {
    const auto count =
        static_cast<std::uint64_t>(detail::element_count(shape).value_or(limits::elements));
    const std::uint64_t size = count * size_of(dtype);
    if (size > limits::payload_bytes || !std::in_range<std::size_t>(size)) {
      throw InputError(
          ErrorCode::limit_exceeded,
          concat("An array of shape ", to_string(shape), " would be past the limit of ",
                 limits::payload_bytes, " bytes. Pad fewer rows, or to a shorter length."));
    }
    bytes_->resize(static_cast<std::size_t>(size));
    strides_ = detail::row_major_strides(shape);
  }

  void fill(detail::ByteSpan element) {
    for (std::size_t at = 0; at < bytes_->size(); at += element.size()) {
      std::memcpy(bytes_->data() + at, element.data(), element.size());
    }
  }

  // Copies `source` into entry `index` of the first dimension, against the side that is not padded.
  void place(std::int64_t index, const View& source, Side side) {
    if (source.size() > 0) place_at(index * strides_[0], 1, source, side);
  }

  View view() const { return View(bytes_->data(), dtype_, shape_, strides_, bytes_); }

 private:
  void place_at(std::int64_t offset, std::size_t dimension, const View& source, Side side) {
    const Shape& extents = source.shape();
    if (!extents.empty() && side == Side::left) {
      offset += (shape_[dimension] - extents[0]) * strides_[dimension];
    }
    const bool whole_entries = extents.empty() || std::equal(extents.begin() + 1, extents.end(),
                                                             shape_.begin() + dimension + 1);
    if (whole_entries) {
      source.copy_to(bytes_->data() + (static_cast<std::size_t>(offset) * size_of(dtype_)));
      return;
    }
    for (std::int64_t i = 0; i < extents[0]; ++i) {
      place_at(offset + (i * strides_[dimension]), dimension + 1, source[i], side);
    }
  }

  DType dtype_;
  Shape shape_;
  Shape strides_;
  std::shared_ptr<detail::Bytes> bytes_ = std::make_shared<detail::Bytes>();
};

// The number of rows, the longest extent of each ragged dimension, then the extents that all share.
Shape bounding_shape(const Rows& rows, const RowType& type, std::size_t ragged) {
  Shape shape{rows.size()};
  for (std::size_t i = 0; i < type.dimensions; ++i) shape.push_back(0);
  for (std::int64_t index = 0; index < rows.size(); ++index) {
    const Shape extents = rows[index].shape();
    for (std::size_t i = 0; i < type.dimensions; ++i) {
      if (i >= ragged && index > 0 && extents[i] != shape[i + 1]) {
        throw InputError(ErrorCode::invalid_shape,
                         concat("Row 0 has shape ", to_string(rows[0].shape()), " and row ", index,
                                " has ", to_string(extents), ". To even out dimension ", i,
                                ", call pad with dimensions=", i + 1, "."));
      }
      shape[i + 1] = std::max(shape[i + 1], extents[i]);
    }
  }
  return shape;
}

std::int64_t padded_length(std::int64_t longest, const PadOptions& options) {
  const std::int64_t length = options.length.value_or(longest);
  if (length < 0 || options.multiple < 1 || std::max(length, options.multiple) > limits::elements) {
    throw InputError(
        ErrorCode::invalid_argument,
        concat("Cannot pad to length ", length, " with multiple ", options.multiple,
               ". Give a length from 0 and a multiple from 1, up to ", limits::elements, "."));
  }
  if (length < longest) {
    throw InputError(ErrorCode::invalid_shape,
                     concat("Cannot pad to length ", length, ": the longest row has ", longest,
                            ". Raise the length, or cut the rows first."));
  }
  return (length + options.multiple - 1) / options.multiple * options.multiple;
}

detail::Bytes fill_element(const View& fill, DType dtype) {
  if (fill.size() != 1) {
    throw InputError(
        ErrorCode::invalid_shape,
        concat("The fill has shape ", to_string(fill.shape()), ". Give a single number."));
  }
  const detail::Term term = detail::TermReader(fill).next();
  detail::Bytes element(size_of(dtype));
  if (!detail::store_term(term, dtype, element.data())) {
    throw InputError(ErrorCode::invalid_argument,
                     concat("The fill ", to_string(term), " does not fit the rows' dtype, ",
                            to_string(dtype), ". Choose another fill, or convert the rows."));
  }
  return element;
}

Rows no_rows_like(const View& values) {
  return detail::RowSlices().copy(
      detail::Schema{{.dtype = values.dtype(), .dimensions = values.shape().size() - 1}});
}

Rows unpad_by_lengths(const View& values, const View& lengths, Side side) {
  const Shape& shape = values.shape();
  const std::size_t ragged =
      lengths.shape().size() == 2 ? static_cast<std::size_t>(lengths.shape()[1]) : 1;
  if (lengths.shape().empty() || lengths.shape().size() > 2 || ragged >= shape.size() ||
      lengths.shape()[0] != shape[0]) {
    throw InputError(ErrorCode::invalid_shape,
                     concat("The lengths have shape ", to_string(lengths.shape()),
                            " and the values ", to_string(shape),
                            ". Give lengths shaped [rows] for values shaped "
                            "[rows, length, ...], or [rows, n] if n dimensions are padded."));
  }
  const std::vector<std::int64_t> all_lengths = detail::read_integers(lengths, "lengths");
  const auto element_size = static_cast<std::int64_t>(size_of(values.dtype()));
  auto length = all_lengths.begin();
  Rows rows = no_rows_like(values);
  for (std::int64_t index = 0; index < shape[0]; ++index) {
    const View row = values[index];
    Shape extents = row.shape();
    std::int64_t offset = 0;
    for (std::size_t i = 0; i < ragged; ++i, ++length) {
      if (*length < 0 || *length > extents[i]) {
        throw InputError(ErrorCode::invalid_argument,
                         concat("Row ", index, " is given length ", *length,
                                ". Give one from 0 to ", extents[i], ", the padded length."));
      }
      if (side == Side::left) offset += (extents[i] - *length) * row.strides()[i] * element_size;
      extents[i] = *length;
    }
    const bool empty = detail::element_count(extents) == 0;
    rows.push_back(
        View(empty ? nullptr : row.data() + offset, row.dtype(), extents, row.strides()));
  }
  return rows;
}

Rows unpad_by_mask(const View& values, const View& mask) {
  if (mask.shape().size() != 2 || !detail::starts_with(values.shape(), mask.shape())) {
    throw InputError(ErrorCode::invalid_shape,
                     concat("The mask has shape ", to_string(mask.shape()), " and the values ",
                            to_string(values.shape()),
                            ". Give a mask shaped like the values' first two dimensions."));
  }
  detail::TermReader flags(mask);
  Rows rows = no_rows_like(values);
  for (std::int64_t index = 0; index < mask.shape()[0]; ++index) {
    const View row = values[index];
    Shape extents = row.shape();
    Canvas kept(row.dtype(), extents);
    std::int64_t count = 0;
    for (std::int64_t position = 0; position < extents[0]; ++position) {
      if (!flags.next().is_zero()) kept.place(count++, row[position], Side::right);
    }
    rows.push_back(detail::first_rows(kept.view(), count));
  }
  return rows;
}

}  // namespace

Padded pad(const Rows& rows, const PadOptions& options) {
  const std::size_t ragged = options.dimensions;
  const RowType type = rows.type().value_or(RowType{.dtype = DType::float64, .dimensions = ragged});
  if (ragged < 1 || ragged > type.dimensions) {
    throw InputError(ErrorCode::invalid_shape,
                     concat("Cannot pad ", ragged, " of the dimensions of ", to_string(type),
                            ". Pad from one to all of them, or use stack for rows of one shape."));
  }
  Shape shape = bounding_shape(rows, type, ragged);
  for (std::size_t i = 1; i <= ragged; ++i) shape[i] = padded_length(shape[i], options);

  Canvas values(type.dtype, shape);
  values.fill(fill_element(options.fill, type.dtype));
  Canvas mask(DType::boolean, Shape(std::span(shape).first(ragged + 1)));
  Canvas lengths(DType::int64, ragged == 1 ? Shape{rows.size()}
                                           : Shape{rows.size(), static_cast<std::int64_t>(ragged)});
  const bool real = true;
  const Shape no_strides(std::vector<std::int64_t>(ragged, 0));
  for (std::int64_t index = 0; index < rows.size(); ++index) {
    const View row = rows[index];
    const auto extents = std::span(row.shape()).first(ragged);
    values.place(index, row, options.side);
    mask.place(index, View(&real, DType::boolean, Shape(extents), no_strides), options.side);
    lengths.place(index, ragged == 1 ? View(extents[0]) : View(extents), Side::right);
  }
  return {values.view(), mask.view(), lengths.view(), options.side};
}

View stack(const Rows& rows) {
  const RowType type = rows.type().value_or(RowType{.dtype = DType::float64, .dimensions = 0});
  Canvas values(type.dtype, bounding_shape(rows, type, 0));
  for (std::int64_t index = 0; index < rows.size(); ++index) {
    values.place(index, rows[index], Side::right);
  }
  return values.view();
}

Rows unpad(const View& values, const UnpadOptions& options) {
  if (options.lengths && !options.mask)
    return unpad_by_lengths(values, *options.lengths, options.side);
  if (options.mask && !options.lengths) return unpad_by_mask(values, *options.mask);
  throw InputError(ErrorCode::invalid_argument,
                   "unpad needs to know what is padding. Give either lengths or a mask.");
}

Rows unpad(const Padded& padded) {
  return unpad_by_lengths(padded.values, padded.lengths, padded.side);
}

}  // namespace rankwise
