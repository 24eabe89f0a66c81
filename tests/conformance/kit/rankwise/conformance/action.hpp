// What the files that parse calls have in common.
#pragma once

#include <stdexcept>
#include <type_traits>

#include "rankwise/conformance/calls.hpp"
#include "rankwise/conformance/values.hpp"

namespace rankwise::conformance {

inline Task<Json> ready(Json result) { co_return result; }

template <class T, class Convert>
Task<Json> then(Task<T> task, Convert convert) {
  if constexpr (std::is_void_v<T>) {
    co_await task;
    co_return convert();
  } else {
    const T result = co_await task;
    co_return convert(result);
  }
}

// A call that does not communicate.
template <class Call>
Action local(const Call& call) {
  return [call](Rank& rank) {
    if constexpr (std::is_void_v<std::invoke_result_t<Call, Rank&>>) {
      call(rank);
      return ready(nullptr);
    } else {
      return ready(call(rank));
    }
  };
}

struct Tag {
  std::string label;
  std::optional<std::int64_t> step;

  explicit Tag(const Node& node)
      : label(node.text_or("label", "")), step(node.optional_integer("step")) {}
  CallOptions options() const { return {label, step}; }
};

inline bool parse_choice(const Node& object, const std::string& key, const std::string& usual,
                         const std::string& other) {
  const std::string choice = object.text_or(key, usual);
  if (choice != usual && choice != other)
    object[key].reject("expected \"" + usual + "\" or \"" + other + "\"");
  return choice == other;
}

inline Nan parse_nan(const Node& node) {
  return parse_choice(node, "nan", "propagate", "skip") ? Nan::skip : Nan::propagate;
}

inline Json hexadecimal(const std::vector<std::byte>& bytes) { return to_hex(bytes); }

inline Derivation parse_derivation(const Node& node) {
  if (node.flag_or("fails", false))
    return [](const Report& /*report*/) -> Number { throw std::runtime_error("it fails"); };
  const std::optional<Node> copied = node.find("copies");
  if (!copied) return nullptr;
  return [name = copied->text()](const Report& report) { return report[name]; };
}

// The calls that a Metrics and an Evaluation share.
Action parse_state_call(const Node& node, const std::string& method, const auto& find_owner) {
  if (method == "derive") {
    return local([=, name = node["name"].text(), function = parse_derivation(node)](Rank& rank) {
      find_owner(rank).derive(name, function);
    });
  }
  if (method == "load")
    return local([=, bytes = node["bytes"].bytes()](Rank& rank) { find_owner(rank).load(bytes); });
  if (method == "absorb") {
    const std::optional<Node> given = node.find("key");
    const auto key = given ? std::optional(given->text()) : std::nullopt;
    return local([=, bytes = node["bytes"].bytes()](Rank& rank) {
      return Json(find_owner(rank).absorb(bytes, {key}));
    });
  }
  if (method != "discard") return nullptr;
  const std::optional<Node> name = node.find("name");
  if (!name) return local([=](Rank& rank) { find_owner(rank).discard(); });
  return local([=, text = name->text()](Rank& rank) { find_owner(rank).discard(text); });
}

// Each gives null for a call that it does not know.

Action parse_verb(const Node& node, const std::string& verb, std::set<std::string>& metric_names,
                  const std::function<Recorder&(Rank&)>& recorder);
Action parse_metrics_call(const Node& node, const std::string& method,
                          std::set<std::string>& metric_names);
Action parse_evaluation_call(const Node& node, const std::string& method);
Action parse_rows_call(const Node& node, const std::string& method,
                       std::set<std::string>& metric_names);
Action parse_training_call(const Node& node, const std::string& call);

/// The plan is made when the call runs, since a case may expect that to fail.
std::function<Plan()> parse_plan(const Node& node);

}  // namespace rankwise::conformance
