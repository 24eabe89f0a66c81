#pragma once

#include <cstddef>
#include <cstdint>

/// Input past one of these is refused at once, with ErrorCode::limit_exceeded.
namespace rankwise::limits {

inline constexpr std::size_t name_bytes = 1024;
inline constexpr std::size_t label_bytes = 128;
/// Metrics in one rank's window, or fields in its evaluation.
inline constexpr std::size_t names = std::size_t{1} << 20;
inline constexpr std::size_t dimensions = 16;
/// How deeply the containers of an Object, or the records of a Rows, may nest.
inline constexpr std::size_t depth = 1000;
/// Elements of one array, and samples of one dataset.
inline constexpr std::int64_t elements = std::int64_t{1} << 48;
/// What one rank contributes to one collective call.
inline constexpr std::uint64_t payload_bytes = std::uint64_t{1} << 36;
inline constexpr int world_size = 1 << 20;
inline constexpr std::int64_t classes = std::int64_t{1} << 24;
/// Classes of a confusion matrix that is asked for as a dense one, which is then 2 GiB.
inline constexpr std::int64_t dense_classes = std::int64_t{1} << 14;

}  // namespace rankwise::limits
