#include "rankwise/metrics/verb_call.hpp"

#include "rankwise/base/text.hpp"
#include "rankwise/data/elements.hpp"

namespace rankwise::detail {

std::string to_string(const Verb& verb) {
  const KindFacts& facts = facts_of(verb.kind);
  std::string text(facts.name);
  if (facts.parameter)
    text +=
        concat(" (", facts.parameter->name, " ", to_string(term_of_double(verb.parameter)), ")");
  return verb.keyed ? text + " split by key" : text;
}

std::string VerbCall::key() const {
  const Term number = TermReader(*keys()).next();
  return key_texts ? (*key_texts)[static_cast<std::size_t>(number.significand)] : to_string(number);
}

}  // namespace rankwise::detail
