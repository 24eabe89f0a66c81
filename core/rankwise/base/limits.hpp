#pragma once

#include <cstddef>
#include <cstdint>

/// Input past one of these limits is refused at once, with ErrorCode::limit_exceeded.
namespace rankwise::limits {

/// The longest name of a metric or field, in bytes.
inline constexpr std::size_t name_bytes = 1024;
/// The longest label of a collective call, in bytes.
inline constexpr std::size_t label_bytes = 128;
/// The most metrics in one rank's window, and the most fields in its evaluation.
inline constexpr std::size_t names = std::size_t{1} << 20;
/// The most dimensions of an array.
inline constexpr std::size_t dimensions = 16;
/// How deeply the containers of an Object, or the records of a Rows, may nest.
inline constexpr std::size_t depth = 1000;
/// The most elements of one array, and the most samples of one dataset.
inline constexpr std::int64_t elements = std::int64_t{1} << 48;
/// The most bytes that one rank contributes to one collective call.
inline constexpr std::uint64_t payload_bytes = std::uint64_t{1} << 36;
/// The most parts of one sample in pass_at_k and best_of_k, and so the largest k.
inline constexpr std::int64_t parts = std::int64_t{1} << 16;
/// The most resamples of a bootstrap interval.
inline constexpr std::int64_t resamples = 100'000;
/// The largest seed of a bootstrap interval.
inline constexpr std::int64_t seed = (std::int64_t{1} << 53) - 1;
/// The most ranks of a group.
inline constexpr int world_size = 1 << 20;
/// The most classes of a classification.
inline constexpr std::int64_t classes = std::int64_t{1} << 24;
/// The most classes for Confusion::matrix, whose result is then 2 GiB.
inline constexpr std::int64_t dense_classes = std::int64_t{1} << 14;
/// The most entries of a metric's shape, and the most bins of a histogram.
inline constexpr std::int64_t entries = std::int64_t{1} << 16;
/// The most features of a covariance, whose matrix is then 128 MiB.
inline constexpr std::int64_t features = std::int64_t{1} << 12;

// Keys come together only when ranks do. So these two are refused by the call that merges them.

/// A metric's keys, times its entries or bins.
inline constexpr std::size_t keyed_entries = std::size_t{1} << 20;
/// A covariance's keys, times the square of its features. Its matrices are then 512 MiB.
inline constexpr std::size_t keyed_covariances = std::size_t{1} << 26;

}  // namespace rankwise::limits
