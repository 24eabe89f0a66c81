#include "rankwise/data/rows.hpp"

#include <functional>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/base/wire.hpp"
#include "rankwise/data/elements.hpp"

namespace rankwise {
namespace {

using detail::concat;

View view_of_bytes(std::span<const std::byte> bytes) {
  return View(bytes.data(), DType::uint8, {std::ssize(bytes)});
}

// A broadcast view can stand for far more bytes than it occupies, so check before copying.
std::size_t checked_byte_size(const View& array, std::int64_t rows) {
  const std::uint64_t size = static_cast<std::uint64_t>(array.size()) * size_of(array.dtype());
  if (size + static_cast<std::uint64_t>(rows) > limits::payload_bytes ||
      !std::in_range<std::size_t>(size)) {
    throw InputError(
        ErrorCode::limit_exceeded,
        concat("An array of shape ", to_string(array.shape()), " is past the limit of ",
               limits::payload_bytes, " bytes. Pass it in pieces."));
  }
  return static_cast<std::size_t>(size);
}

}  // namespace

std::string to_string(const RowType& type) {
  if (type.form == RowType::Form::text) return "text";
  if (type.form == RowType::Form::bytes) return "bytes";
  return type.dimensions == 0 ? concat(to_string(type.dtype), " scalars")
                              : concat(type.dimensions, "-d ", to_string(type.dtype), " arrays");
}

void Rows::push_back(const View& array) {
  append({.dtype = array.dtype(), .dimensions = array.shape().size()}, array);
}

void Rows::push_back(std::string_view text) {
  append({.form = RowType::Form::text}, view_of_bytes(detail::bytes_of(text)));
}

void Rows::push_back(std::span<const std::byte> bytes) {
  append({.form = RowType::Form::bytes}, view_of_bytes(bytes));
}

void Rows::split(const View& array) {
  if (array.shape().empty()) {
    push_back(array);
    return;
  }
  const std::int64_t count = array.shape()[0];
  data_.resize(checked_byte_size(array, count));
  array.copy_to(data_.data());
  type_ = {.dtype = array.dtype(), .dimensions = array.shape().size() - 1};
  for (std::size_t row = 1; std::cmp_less_equal(row, count); ++row) {
    extents_.insert(extents_.end(), array.shape().begin() + 1, array.shape().end());
    ends_.push_back(data_.size() / static_cast<std::size_t>(count) * row);
  }
}

void Rows::require_type(const RowType& type) const {
  if (empty() || !type_ || *type_ == type) return;
  throw InputError(ErrorCode::type_conflict,
                   concat("Row ", size(), " holds ", to_string(type), ", but those before it hold ",
                          to_string(*type_), ". Convert them to one type."));
}

void Rows::append(const RowType& type, const View& row) {
  require_type(type);
  const std::size_t size = checked_byte_size(row, 1);
  const std::less<> before;
  if (!before(row.data(), data_.data()) && before(row.data(), data_.data() + data_.size())) {
    // It is borrowed from this very object, so it is copied before data_ can move.
    detail::Bytes bytes(size);
    row.copy_to(bytes.data());
    detail::extend(data_, bytes);
  } else {
    detail::make_room(data_, size);
    detail::for_each_stretch(row, [this](detail::ByteSpan bytes) { detail::extend(data_, bytes); });
  }
  close_row(type, row.shape());
}

void Rows::append_bytes(const RowType& type, std::span<const std::int64_t> extents,
                        std::span<const std::byte> bytes) {
  require_type(type);
  detail::extend(data_, bytes);
  close_row(type, extents);
}

void Rows::close_row(const RowType& type, std::span<const std::int64_t> extents) {
  type_ = type;
  extents_.insert(extents_.end(), extents.begin(), extents.end());
  ends_.push_back(data_.size());
}

std::span<const std::int64_t> Rows::extents(std::int64_t index) const {
  const std::size_t dimensions = type_.value_or(RowType{}).dimensions;
  return std::span(extents_).subspan(static_cast<std::size_t>(index) * dimensions, dimensions);
}

View Rows::operator[](std::int64_t index) const& {
  const std::byte* const data = bytes(index).data();
  return View(data, type_.value_or(RowType{}).dtype, Shape(extents(index)));
}

std::string_view Rows::text(std::int64_t index) const& {
  if (type_ && type_->form != RowType::Form::text) {
    throw InputError(ErrorCode::invalid_dtype, concat("The rows hold ", to_string(*type_),
                                                      ", not text. Read them with [] or bytes()."));
  }
  return detail::text_of(bytes(index));
}

std::span<const std::byte> Rows::bytes(std::int64_t index) const& {
  if (index < 0 || index >= size()) {
    throw InputError(ErrorCode::invalid_argument,
                     concat("There is no row ", index, " among ", detail::counted(size(), "row"),
                            ". Use an index below size()."));
  }
  const auto row = static_cast<std::size_t>(index);
  const std::size_t begin = row == 0 ? 0 : ends_[row - 1];
  return std::span(data_).subspan(begin, ends_[row] - begin);
}

View Rows::operator[](std::int64_t index) const&& {
  const View row = (*this)[index];
  const auto copy = std::make_shared<detail::Bytes>(bytes(index).begin(), bytes(index).end());
  return View(copy->data(), row.dtype(), row.shape(), row.strides(), copy);
}

std::vector<std::byte> Rows::bytes(std::int64_t index) const&& {
  return {bytes(index).begin(), bytes(index).end()};
}

bool operator==(const Rows& left, const Rows& right) {
  if (left.empty() && right.empty()) return true;
  return left.type_ == right.type_ && left.extents_ == right.extents_ && left.data_ == right.data_;
}

}  // namespace rankwise
