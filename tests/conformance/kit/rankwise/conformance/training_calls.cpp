#include <map>
#include <stdexcept>

#include "rankwise/conformance/action.hpp"
#include "rankwise/training/normalize.hpp"
#include "rankwise/training/step_check.hpp"

namespace rankwise::conformance {
namespace {

Shape parse_shape(const Node& node) {
  Shape shape;
  for (const Node& extent : node.items()) shape.push_back(extent.integer());
  return shape;
}

Action parse_check(const Node& node) {
  std::vector<std::function<void(StepCheck&)>> fields;
  for (const Node& field : node["fields"].items()) {
    const std::string name = field["name"].text();
    if (const auto length = field.optional_integer("length")) {
      fields.emplace_back([=](StepCheck& check) { check.length(name, *length); });
    } else if (const std::optional<Node> array = field.find("array")) {
      fields.emplace_back(
          [=, shape = parse_shape(*array)](StepCheck& check) { check.array(name, shape); });
    } else if (const std::optional<Node> scores = field.find("scores")) {
      fields.emplace_back(
          [=, shape = parse_shape(*scores)](StepCheck& check) { check.scores(name, shape); });
    } else {
      fields.emplace_back([=, shape = parse_shape(field["score"])](StepCheck& check) {
        check.score(name, 0, shape);
      });
    }
    field.reject_other_keys();
  }
  return [fields, tag = Tag(node), size = node["batch_size"].integer()](Rank& rank) {
    StepCheck check(rank.group, size);
    for (const auto& field : fields) field(check);
    return then(check.async_run(tag.options()), [] { return Json(); });
  };
}

Action parse_turn(const Node& node) {
  const std::map<std::string, detail::Wish> wishes{{"batch", detail::Wish::batch},
                                                   {"filler", detail::Wish::filler},
                                                   {"loan", detail::Wish::loan},
                                                   {"flush", detail::Wish::flush},
                                                   {"close", detail::Wish::close}};
  const auto found = wishes.find(node["wish"].text());
  if (found == wishes.end()) node["wish"].reject("is no wish");
  return [wish = found->second, steps = node["steps"].integer()](Rank& rank) {
    return then(detail::async_take_turn(rank.group, wish, steps), [](const detail::Turn& turn) {
      return Json{{"flush", turn.flush},
                  {"step", turn.step},
                  {"lender", turn.lender ? Json(*turn.lender) : Json()}};
    });
  };
}

Action parse_new_stopping(const Node& node) {
  const std::optional<Node> change = node.find("min_change");
  const EarlyStoppingOptions options{
      parse_choice(node, "goal", "minimize", "maximize") ? Goal::maximize : Goal::minimize,
      node.optional_integer("patience"), change ? parse_real(*change) : 0,
      node.flag_or("stop_on_nan", false), node.flag_or("allow_absent", false)};
  return local(
      [options, name = node["name"].text()](Rank& rank) { rank.stopping.emplace(name, options); });
}

EarlyStopping& stopping_of(Rank& rank) {
  if (!rank.stopping) throw std::logic_error("the case has made no early stopping");
  return *rank.stopping;
}

Json update_stopping(Rank& rank, const auto& values) {
  const bool improved = stopping_of(rank).update(values);
  return Json{{"improved", improved}, {"stop", stopping_of(rank).should_stop()}};
}

Task<Json> sync_and_update(Rank& rank) {
  return then(rank.metrics.async_sync(),
              [&rank](const Report& report) { return update_stopping(rank, report); });
}

Action parse_moments(const Node& node) {
  const MomentsOptions options{
      parse_array(node, "mask"), parse_nan(node), node.optional_integer("shard"),
      node.optional_integer("correction").value_or(1), node.optional_integer("rows_per_key")};
  return
      [options, values = parse_array(node["values"]), keys = parse_keys(node["keys"])](Rank& rank) {
        return then(async_moments_by_key(rank.group, values, keys, options),
                    [](const Moments& moments) {
                      return Json{{"mean", to_json(View(moments.mean))["data"]},
                                  {"std", to_json(View(moments.std))["data"]},
                                  {"count", moments.count}};
                    });
      };
}

Action parse_whiten(const Node& node) {
  WhitenOptions options{parse_array(node, "mask"), parse_nan(node), node.optional_integer("shard"),
                        node.optional_integer("correction").value_or(1)};
  if (const std::optional<Node> epsilon = node.find("epsilon"))
    options.epsilon = parse_real(*epsilon);
  return [options, values = parse_array(node["values"])](Rank& rank) {
    return then(async_whiten(rank.group, values, options),
                [](const View& whitened) { return to_json(whitened); });
  };
}

Action parse_count_tokens(const Node& node) {
  std::vector<View> masks;
  for (const Node& mask : node["masks"].items()) masks.push_back(parse_array(mask));
  return [masks, options = CountOptions{node.optional_integer("shard")}](Rank& rank) {
    return then(async_count_tokens(rank.group, masks, options),
                [](std::int64_t count) { return Json(count); });
  };
}

}  // namespace

Action parse_training_call(const Node& node, const std::string& call) {
  if (call == "lockstep") {
    return [has_batch = node["value"].flag()](Rank& rank) {
      return then(rank.lockstep.async_next(has_batch), [&rank](bool goes_on) {
        return Json{{"goes_on", goes_on}, {"filler", rank.lockstep.filler()}};
      });
    };
  }
  if (call == "turn") return parse_turn(node);
  if (call == "check") return parse_check(node);
  if (call == "new_stopping") return parse_new_stopping(node);
  if (call == "sync_and_update") return sync_and_update;
  if (call == "update_stopping") {
    return local([name = node["name"].text(), value = parse_real(node["value"])](Rank& rank) {
      return update_stopping(rank, std::map<std::string, double>{{name, value}});
    });
  }
  if (call == "save_stopping")
    return local([](Rank& rank) { return hexadecimal(stopping_of(rank).snapshot()); });
  if (call == "load_stopping")
    return local([bytes = node["bytes"].bytes()](Rank& rank) { stopping_of(rank).load(bytes); });
  if (call == "moments_by_key") return parse_moments(node);
  if (call == "whiten") return parse_whiten(node);
  return call == "count_tokens" ? parse_count_tokens(node) : nullptr;
}

}  // namespace rankwise::conformance
