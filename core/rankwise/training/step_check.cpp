#include "rankwise/training/step_check.hpp"

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"
#include "rankwise/protocol/channel.hpp"

namespace rankwise {
namespace {

using detail::concat;
using detail::quote;

constexpr std::int64_t faults_described = 3;

void require_no_faults(detail::Inbox& inbox) {
  detail::RankAnswers faults;
  for (detail::Reader& in : inbox) {
    const std::string_view text = in.text();
    in.require_end();
    if (!text.empty()) faults.add(in.sender(), detail::printable(text, 2000));
  }
  if (faults.empty()) return;
  throw AgreedError(ErrorCode::invalid_step,
                    concat("The step's inputs are malformed: ", faults.summary(),
                           ". Give each field one entry a sample, and each score one number."),
                    faults.ranks());
}

}  // namespace

StepCheck& StepCheck::refuse(std::string_view what, std::string_view expected,
                             std::string_view actual) {
  if (faults_++ < faults_described) {
    first_faults_ += concat(first_faults_.empty() ? "" : ", ", what, " (expected ", expected,
                            ", got ", actual, ")");
  }
  return *this;
}

StepCheck& StepCheck::length(std::string_view name, std::int64_t length) {
  return length == batch_size_
             ? *this
             : refuse(quote(name), concat("length ", batch_size_), concat(length));
}

StepCheck& StepCheck::array(std::string_view name, const Shape& shape) {
  if (detail::starts_with(shape, {batch_size_})) return *this;
  return refuse(quote(name), concat("shape [", batch_size_, ", ...]"), to_string(shape));
}

StepCheck& StepCheck::score(std::string_view name, std::int64_t index, const Shape& shape) {
  if (shape.empty() || shape == Shape{1}) return *this;
  return refuse(concat(quote(name), "[", index, "]"), "shape [] or [1]", to_string(shape));
}

StepCheck& StepCheck::scores(std::string_view name, const Shape& shape) {
  if (shape == Shape{batch_size_} || shape == Shape{batch_size_, 1}) return *this;
  return refuse(quote(name), concat("shape [", batch_size_, "] or [", batch_size_, ", 1]"),
                to_string(shape));
}

Task<> StepCheck::async_run(const CallOptions& options) const {
  detail::Request request({detail::Operation::check, options.label, options.step});
  const std::int64_t others = faults_ - faults_described;
  request.payload().text(concat(detail::printable(first_faults_, 1900),
                                others > 0 ? concat(" and ", others, " more") : ""));
  return detail::Channel::run(detail::channel_of(group_), std::move(request), require_no_faults);
}

void StepCheck::run(const CallOptions& options) const { detail::run_blocking(async_run(options)); }

}  // namespace rankwise
