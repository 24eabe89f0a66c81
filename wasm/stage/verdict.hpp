// How a run compares with one process, in the words and digits that the page shows.
#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>

#include "stage/stage.hpp"

namespace lessons {

enum class Verdict : std::uint8_t {
  right,
  /// It is off by no more than the rounding of a sum.
  rounded,
  /// The number is right, and the rows are not.
  misordered,
  /// Samples were skipped on purpose, and the result lists them.
  incomplete,
  wrong,
  hang,
  undefined,
  /// An error that leaves the other ranks guessing.
  error,
  /// An error that tells every rank which one is at fault.
  explained,
  /// It has no number and no error.
  nothing,
};

struct Answer {
  Verdict verdict = Verdict::right;
  /// What the reader sees first: the number, or what happened instead.
  std::string headline{};
  std::string detail{};
  /// The error, word for word.
  std::string message{};
};

struct Run {
  Answer answer;
  Timeline timeline;
};

struct Comparison {
  Answer truth;
  Run usual;
  Run rankwise;
};

inline constexpr double no_number = std::numeric_limits<double>::quiet_NaN();

/// What a single process computes, exactly.
struct Truth {
  double value;
  /// How far rounding alone can move it.
  double slack = 0;
};

/// It is NaN if there are no values.
Truth exact_mean(std::span<const double> values);

/// A number beside the truth, with enough digits to tell them apart. NaN is no result.
Answer judge(double value, const Truth& truth, std::string detail = {});
/// Joins the timeline to `if_done`, or to an answer that says how the run failed if it did.
Run conclude(Performance performance, Answer if_done);

}  // namespace lessons
