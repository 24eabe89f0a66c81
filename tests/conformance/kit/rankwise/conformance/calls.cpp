#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "rankwise/conformance/action.hpp"

namespace rankwise::conformance {
namespace {

// The kit is not optimised, so these two leave the work on long rows to memcpy and memcmp.

Rows repeated_to(std::size_t size, const std::vector<std::byte>& pattern) {
  std::string row(size, '\0');
  std::memcpy(row.data(), pattern.data(), pattern.size());
  for (std::size_t filled = pattern.size(); filled < size; filled *= 2)
    std::memcpy(row.data() + filled, row.data(), std::min(filled, size - filled));
  return View(row.data(), DType::uint8, {1, std::ssize(row)});
}

Json describe_patterns(const Rows& rows, std::size_t period) {
  Json json = Json::array();
  for (const View& array : rows) {
    const std::span row(array.data(), static_cast<std::size_t>(array.size()));
    const bool repeats = row.size() >= period &&
                         std::memcmp(row.data(), row.data() + period, row.size() - period) == 0;
    json.push_back(
        {{"pattern", repeats ? to_hex(row.first(period)) : "none"}, {"size", row.size()}});
  }
  return json;
}

// A gather of rows that are too long to spell out. They are made only when the call runs.
Action parse_pattern_gather(const Node& node) {
  const std::vector<std::byte> pattern = node["pattern"].bytes();
  const auto size = static_cast<std::size_t>(node["size"].integer(1, 1 << 26));
  if (pattern.empty() || pattern.size() > size) node.reject("the pattern is empty or too long");
  return [pattern, size](Rank& rank) {
    return then(rank.group.async_gather(repeated_to(size, pattern)),
                [period = pattern.size()](const Gathered& all) {
                  return describe_patterns(all.rows, period);
                });
  };
}

Action parse_group_call(const Node& node, const std::string& method) {
  if (method == "gather_pattern") return parse_pattern_gather(node);
  if (method == "closed") return local([](Rank& rank) { return Json(rank.group.closed()); });
  if (method == "fail") {
    return [cause = node["cause"].text()](Rank& rank) {
      return then(rank.group.async_fail(std::runtime_error(cause)), [] { return Json(); });
    };
  }
  const Tag tag(node);
  if (method == "gather") {
    return [tag, rows = parse_rows(node["values"])](Rank& rank) {
      return then(rank.group.async_gather(rows, tag.options()), [](const Gathered& all) {
        return Json{{"rows", to_json(all.rows)}, {"counts", all.counts}};
      });
    };
  }
  if (method == "broadcast") {
    return [tag, rows = parse_rows(node["values"]),
            root = node["root"].integer(-1, 1000)](Rank& rank) {
      return then(rank.group.async_broadcast(rows, {root, tag.label, tag.step}),
                  [](const Rows& all) { return to_json(all); });
    };
  }
  if (method != "any" && method != "all") return nullptr;
  return [tag, any = method == "any", mine = node["value"].flag()](Rank& rank) {
    return then(
        any ? rank.group.async_any(mine, tag.options()) : rank.group.async_all(mine, tag.options()),
        [](bool result) { return Json(result); });
  };
}

Action parse_padding_call(const Node& node, bool padding) {
  const Side side = parse_choice(node, "side", "right", "left") ? Side::left : Side::right;
  if (!padding) {
    const UnpadOptions options{parse_array(node, "lengths"), side, parse_array(node, "mask")};
    return local([=, values = parse_array(node["values"])](Rank& /*rank*/) {
      return to_json(unpad(values, options));
    });
  }
  const PadOptions options{
      side, parse_array(node, "fill").value_or(0), node.optional_integer("length"),
      node.optional_integer("multiple").value_or(1),
      static_cast<std::size_t>(node.optional_integer("dimensions").value_or(1))};
  return local([=, rows = parse_rows(node["values"])](Rank& /*rank*/) {
    return to_json(pad(rows, options));
  });
}

}  // namespace

Action parse_action(const Node& node, std::set<std::string>& metric_names) {
  const std::string call = node["call"].text();
  const std::string owner = call.substr(0, call.find('.'));
  const std::string method = call.substr(std::min(owner.size() + 1, call.size()));

  Action action;
  if (owner == "metrics") action = parse_metrics_call(node, method, metric_names);
  if (owner == "evaluation") action = parse_evaluation_call(node, method);
  if (owner == "rows") action = parse_rows_call(node, method, metric_names);
  if (owner == "group") action = parse_group_call(node, method);
  if (owner == "training") action = parse_training_call(node, method);
  if (call == "pad" || call == "unpad") action = parse_padding_call(node, call == "pad");
  if (call == "plan")
    action = local([plan = parse_plan(node["plan"])](Rank& /*rank*/) { return to_json(plan()); });
  if (!action) node["call"].reject("there is no call " + show(call));
  return action;
}

}  // namespace rankwise::conformance
