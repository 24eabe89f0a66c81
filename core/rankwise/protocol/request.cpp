#include "rankwise/protocol/request.hpp"

#include <algorithm>
#include <limits>

#include "rankwise/base/error.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

// Room that follows the settings, so that a short payload takes one allocation.
constexpr std::size_t usual_payload = 64;

}  // namespace

void check_label(std::string_view label) {
  if (label.size() <= limits::label_bytes) return;
  throw InputError(ErrorCode::limit_exceeded,
                   concat("The label ", quote(label), " has ", label.size(),
                          " bytes. Shorten it to ", limits::label_bytes, " at most."));
}

Request::Request(const Call& call, std::string_view settings)
    : operation_(call.operation), label_(call.label), step_(call.step) {
  check_label(label_);
  payload_.expect(settings.size() + usual_payload);
  payload_.text(settings);
}

void Request::copy_to(Bytes& out, std::size_t offset, std::size_t size) const {
  const ByteSpan payload = payload_.bytes();
  const std::size_t skipped = std::min(offset, payload.size());
  const std::size_t taken = std::min(size, payload.size() - skipped);
  extend(out, payload.subspan(skipped, taken));
  if (taken < size) attachment_.copy_to(out, offset - skipped, size - taken);
}

void Request::ask_for_room(std::size_t slack) {
  room_wanted_ = static_cast<std::uint32_t>(std::min<std::size_t>(
      payload_.bytes().size() + slack, std::numeric_limits<std::uint32_t>::max()));
}

std::vector<int> senders_of(const Inbox& inbox) {
  std::vector<int> ranks;
  ranks.reserve(inbox.size());
  for (const Reader& in : inbox) ranks.push_back(in.sender());
  return ranks;
}

void agree_on_settings(Inbox& inbox, const Call& call) {
  const std::string_view first = Reader(inbox.front()).text();
  if (std::ranges::all_of(inbox, [first](Reader in) { return text_of(in.blob()) == first; })) {
    for (Reader& in : inbox) in.blob();
    return;
  }

  RankAnswers answers;
  for (Reader& in : inbox) {
    const std::string_view text = in.text();
    answers.add(in.sender(), text.empty() ? "the defaults" : printable(text, 400));
  }
  throw AgreedError(ErrorCode::call_mismatch,
                    concat("The ranks called ", to_string(call), " with different settings: ",
                           answers.summary(), ". Pass the same on every rank."),
                    answers.ranks());
}

}  // namespace rankwise::detail
