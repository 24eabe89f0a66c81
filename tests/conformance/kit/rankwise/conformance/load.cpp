#include <algorithm>
#include <fstream>
#include <sstream>

#include "rankwise/base/error.hpp"
#include "rankwise/conformance/script.hpp"
#include "rankwise/protocol/frame.hpp"

namespace rankwise::conformance {
namespace {

// Far more than any case needs, and little enough for the recursion that JSON values involve.
constexpr int deepest_nesting = 40;

std::set<int> parse_ranks(const std::optional<Node>& node, int world_size) {
  std::set<int> ranks;
  if (!node) {
    for (int rank = 0; rank < world_size; ++rank) ranks.insert(rank);
    return ranks;
  }
  for (const Node& rank : node->items()) ranks.insert(rank.integer(0, world_size - 1));
  if (ranks.empty()) node->reject("no rank would make the call");
  return ranks;
}

Json parse_expected(const Node& node) {
  Json expected = Json::object();
  if (const std::optional<Node> error = node.find("error")) {
    expected["error"] = {{"code", (*error)["code"].text()}, {"ranks", Json::array()}};
    for (const Node& rank : (*error)["ranks"].items())
      expected["error"]["ranks"].push_back(rank.integer());
    error->reject_other_keys();
  } else {
    const std::optional<Node> result = node.find("expect");
    expected["expect"] = result ? result->json() : Json();
  }
  if (const auto exchanges = node.optional_integer("exchanges")) expected["exchanges"] = *exchanges;
  if (const std::optional<Node> sends = node.find("sends")) expected["sends"] = sends->json();
  return expected;
}

Step parse_step(const Node& node, int world_size, Script& script) {
  Step step{.number = script.steps.size() + script.later_steps.size(),
            .call = node["call"].text(),
            .ranks = parse_ranks(node.find("on"), world_size),
            .action = nullptr,
            .expected = parse_expected(node),
            .damage = std::nullopt,
            .loses = node.optional_integer("loses")};
  try {
    step.action = parse_action(node, script.metric_names);
  } catch (const Error& error) {
    node.reject(error.what());
  }
  if (const std::optional<Node> damage = node.find("damage")) {
    constexpr int shortest_frame = detail::frame_overhead;
    step.damage = {static_cast<std::size_t>((*damage)["offset"].integer(0, shortest_frame)),
                   (*damage)["bytes"].bytes()};
    if (step.damage->offset + step.damage->bytes.size() > shortest_frame)
      damage->reject("it reaches past the shortest frame");
    damage->reject_other_keys();
  }
  node.reject_other_keys();
  return step;
}

Case parse_case(const Node& node) {
  const auto script = std::make_shared<Script>();
  Case parsed{node["name"].text(), {}, node["world"].integer(1, most_ranks), script};
  for (const Node& rule : node["rules"].items()) parsed.rules.push_back(rule.text());
  if (parsed.rules.empty()) node["rules"].reject("a case names at least one rule");
  for (const Node& call : node["calls"].items()) {
    script->steps.push_back(parse_step(call, parsed.world_size, *script));
    const std::optional<Node> error = call.find("error");
    if (error && (*error)["code"].text() == to_string(ErrorCode::rank_absent))
      script->has_absent_rank = true;
  }
  if (script->steps.empty()) node["calls"].reject("a case makes at least one call");
  if (const std::optional<Node> survivors = node.find("survivors")) {
    script->survivors = survivors->integer(1, parsed.world_size);
    for (const Node& call : node["then"].items())
      script->later_steps.push_back(parse_step(call, script->survivors, *script));
  }
  node.reject_other_keys();
  return parsed;
}

Json parse_json(std::string_view text, const std::string& source) {
  std::vector<std::set<std::string>> keys_by_depth(deepest_nesting + 2);
  const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > deepest_nesting) throw MalformedCases(source + ": it nests too deeply");
    const auto level = static_cast<std::size_t>(depth);
    if (event == Json::parse_event_t::object_start) keys_by_depth[level + 1].clear();
    if (event == Json::parse_event_t::key &&
        !keys_by_depth[level].insert(parsed.get<std::string>()).second) {
      throw MalformedCases(source + ": the key " + show(parsed) + " is given twice");
    }
    return true;
  };
  try {
    return Json::parse(text, check);
  } catch (const Json::exception& error) {
    throw MalformedCases(source + ": " + error.what());
  }
}

}  // namespace

std::vector<Case> parse_cases(std::string_view json, const std::string& source) {
  const Json document = parse_json(json, source);
  const Node root(document, source + "#");
  std::vector<Case> cases;
  for (const Node& node : root["cases"].items()) cases.push_back(parse_case(node));
  root.find("$schema");
  root.reject_other_keys();
  return cases;
}

std::vector<Case> load_cases(const std::filesystem::path& path) {
  std::set<std::filesystem::path> files;
  if (std::filesystem::is_directory(path)) {
    for (const auto& entry : std::filesystem::directory_iterator(path)) {
      if (entry.path().extension() == ".json") files.insert(entry.path());
    }
  } else {
    files.insert(path);
  }
  std::vector<Case> cases;
  for (const std::filesystem::path& file : files) {
    std::ostringstream text;
    if (!(text << std::ifstream(file).rdbuf()))
      throw MalformedCases(file.string() + ": it is missing or empty");
    std::ranges::move(parse_cases(text.str(), file.string()), std::back_inserter(cases));
  }
  return cases;
}

}  // namespace rankwise::conformance
