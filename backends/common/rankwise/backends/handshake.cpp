#include "rankwise/backends/handshake.hpp"

#include <random>
#include <utility>
#include <vector>

#include "rankwise/backends/fields.hpp"
#include "rankwise/backends/roll_call.hpp"
#include "rankwise/base/text.hpp"

namespace rankwise::detail {
namespace {

// Not from a generator, which ranks seed alike and forks share.
std::string fresh_nonce() {
  std::random_device source;
  return concat(source(), "-", source(), "-", source());
}

// A question, or an answer, which has no host.
struct Note {
  static Note read(const std::string& text) {
    const std::vector<std::string> lines = fields_of(text, '\n', 3);
    return {lines[0], lines[1], lines[2]};
  }
  std::string text() const { return concat(nonce, "\n", prefix, "\n", host); }

  std::string nonce;
  std::string prefix;
  std::string host;
};

}  // namespace

Handshake::Handshake(std::string place, int rank, int size, bool has_lazy_gloo)
    : place_(std::move(place)),
      rank_(rank),
      size_(size),
      has_lazy_gloo_(has_lazy_gloo),
      nonce_(fresh_nonce()) {}

std::string Handshake::question_key(int rank) const { return concat(place_, "/question/", rank); }
std::string Handshake::answer_key(int rank) const { return concat(place_, "/answer/", rank); }

Handshake::Progress Handshake::step(Store& store) {
  std::string asked;
  if (host_.empty()) {
    host_ = describe_host(store.host(), has_lazy_gloo_);
  } else {
    asked = store.peek(question_key(rank_));
    if (!asked.empty() && Note::read(asked).nonce != nonce_) return {prefix_, std::nullopt, true};
  }
  if (const std::string offered = offered_prefix(store); offered != prefix_) {
    prefix_ = offered;
    RollCall::mark_arrival(store, prefix_, rank_);
  }
  // This also puts back a question that an earlier attempt was slow to withdraw.
  if (const std::string question = Note{nonce_, prefix_, host_}.text(); question != asked)
    store.set(question_key(rank_), question);
  if (rank_ == 0) answer_all(store);

  const std::string survey = prefix_.empty() ? "" : store.peek(survey_key(prefix_));
  if (survey.empty()) return {prefix_, std::nullopt, false};
  withdraw(store);
  return {prefix_, choose_endpoint(host_, survey), false};
}

void Handshake::withdraw(Store& store) const {
  store.tidy({question_key(rank_), answer_key(rank_)});
}

std::string Handshake::offered_prefix(Store& store) const {
  if (rank_ == 0) return concat(place_, "/", nonce_);
  const Note answer = Note::read(store.peek(answer_key(rank_)));
  return answer.nonce == nonce_ ? answer.prefix : prefix_;
}

// It reads every question each time, since a rank that has come may give up.
void Handshake::answer_all(Store& store) const {
  std::vector<std::string> hosts{host_};
  for (int rank = 1; rank < size_; ++rank) {
    const Note question = Note::read(store.peek(question_key(rank)));
    if (question.prefix == prefix_) {
      hosts.push_back(question.host);
    } else if (!question.nonce.empty()) {
      store.set(answer_key(rank), Note{question.nonce, prefix_, ""}.text());
    }
  }
  if (std::ssize(hosts) == size_) store.set(survey_key(prefix_), survey_hosts(hosts));
}

}  // namespace rankwise::detail
