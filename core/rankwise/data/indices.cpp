#include "rankwise/data/indices.hpp"

#include <algorithm>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise {

std::int64_t Indices::operator[](std::int64_t index) const {
  if (index < 0 || index >= size()) {
    throw InputError(ErrorCode::invalid_argument,
                     detail::concat("A list of ", size(), " has no entry ", index,
                                    ". Use an index below size()."));
  }
  const Run& run = *std::prev(std::ranges::upper_bound(runs_, index, {}, &Run::start));
  const std::int64_t offset = index - run.start;
  if (run.cycle > 0) return cycles_[static_cast<std::size_t>(run.first + (offset % run.cycle))];
  return run.first + (offset / run.repeats * run.step);
}

std::string Indices::text(std::int64_t index) const {
  const std::int64_t number = (*this)[index];
  return texts_ ? texts_->at(static_cast<std::size_t>(number)) : detail::concat(number);
}

void Indices::push_back(std::int64_t value) {
  if (!runs_.empty() && runs_.back().repeats == 1 && runs_.back().cycle == 0) {
    Run& run = runs_.back();
    const std::int64_t length = end_ - run.start;
    const std::int64_t step = value - (run.first + ((length - 1) * run.step));
    if (length == 1 || step == run.step) {
      run.step = step;
      ++end_;
      return;
    }
  }
  push_back_run(value, 0, 1);
}

void Indices::add_run(const Run& run, std::int64_t count) {
  runs_.push_back(run);
  end_ = run.start + count;
}

void Indices::push_back_run(std::int64_t first, std::int64_t step, std::int64_t count,
                            std::int64_t repeats) {
  if (count > 0) add_run({size(), first, step, repeats}, count * repeats);
}

void Indices::push_back_cycles(std::span<const std::int64_t> cycle, std::int64_t samples) {
  add_run({.start = size(), .first = std::ssize(cycles_), .step = 0, .cycle = std::ssize(cycle)},
          samples * std::ssize(cycle));
  cycles_.insert(cycles_.end(), cycle.begin(), cycle.end());
}

}  // namespace rankwise
