#include <limits>
#include <stdexcept>

#include "rankwise/conformance/action.hpp"

namespace rankwise::conformance {
namespace {

// Finds one of the rank's evaluations, by the name that the call gives.
class PassFinder {
 public:
  explicit PassFinder(const Node& node) : name_(node.text_or("evaluation", "")) {}

  const std::string& name() const { return name_; }
  Rank::Pass& pass(Rank& rank) const {
    const auto found = rank.passes.find(name_);
    if (found == rank.passes.end()) throw std::logic_error("the case has made no such evaluation");
    return found->second;
  }
  Batch& batch(Rank& rank) const {
    std::optional<Batch>& current = pass(rank).batch;
    if (!current) throw std::logic_error("the case has started no batch");
    return *current;
  }

 private:
  std::string name_;
};

std::optional<int> optional_rank(const Node& object, const std::string& key) {
  const std::optional<Node> node = object.find(key);
  return node ? std::optional(node->integer(-1, 1000)) : std::nullopt;
}

Action parse_new_evaluation(const Node& node, const std::string& name) {
  const std::optional<Node> plan_node = node.find("plan");
  const std::function<Plan()> plan = plan_node ? parse_plan(*plan_node) : nullptr;
  const EvaluationOptions given{.size = node.optional_integer("size"),
                                .allow_missing = node.flag_or("allow_missing", false),
                                .allow_repeats = node.flag_or("allow_repeats", false),
                                .shard = optional_rank(node, "shard"),
                                .root = optional_rank(node, "root"),
                                .name = node.text_or("name", ""),
                                .strict = node.flag_or("strict", false),
                                .parts = node.optional_integer("parts")};
  return local([=, has_sink = node.flag_or("sink", false)](Rank& rank) {
    EvaluationOptions options = given;
    if (plan) options.plan = plan();
    if (has_sink)
      options.sink = [&rank](const Chunk& chunk) { rank.chunks.push_back(to_json(chunk)); };
    rank.passes.insert_or_assign(name, Rank::Pass{Evaluation(rank.group, options), std::nullopt});
  });
}

Action parse_batch(const Node& node, const PassFinder& finder) {
  const BatchOptions options{parse_array(node, "part")};
  const std::optional<Node> given = node.find("ids");
  if (given && given->json().contains("text")) {
    return local([=, ids = parse_texts(*given)](Rank& rank) {
      finder.pass(rank).batch = finder.pass(rank).evaluation.batch(ids, options);
    });
  }
  return local([=, ids = parse_array(node, "ids")](Rank& rank) {
    Evaluation& evaluation = finder.pass(rank).evaluation;
    finder.pass(rank).batch = ids ? evaluation.batch(*ids, options) : evaluation.batch(options);
  });
}

}  // namespace

std::function<Plan()> parse_plan(const Node& node) {
  const std::string kind = node["kind"].text();
  const std::int64_t size = node["size"].integer();
  const std::int64_t batch = node["batch_size"].integer();
  const int world =
      node["world_size"].integer(std::numeric_limits<int>::min(), std::numeric_limits<int>::max());
  const std::optional<View> order = parse_array(node, "order");
  const auto flag = [&](const char* key, bool fallback = false) {
    return node.flag_or(key, fallback);
  };
  const auto bind = [&]<class Options>(Plan (*make)(std::int64_t, const Options&),
                                       const Options& options) {
    node.reject_other_keys();
    return std::function<Plan()>([=] { return make(size, options); });
  };
  if (kind == "distributed_sampler") {
    return bind(Plan::distributed_sampler,
                {batch, world, flag("sampler_drop_last"), flag("loader_drop_last"), order});
  }
  if (kind == "batch_shard") {
    return bind(Plan::batch_shard, {batch, world, flag("drop_last"), flag("even_batches", true),
                                    flag("split_batches"), order});
  }
  if (kind == "strided") return bind(Plan::strided, {batch, world, flag("drop_last"), order});
  if (kind == "contiguous")
    return bind(Plan::contiguous, {batch, world, flag("drop_last"), flag("balanced", true), order});
  node["kind"].reject("there is no such plan");
}

Action parse_evaluation_call(const Node& node, const std::string& method) {
  const PassFinder finder(node);
  const auto evaluation = [finder](Rank& rank) -> Evaluation& {
    return finder.pass(rank).evaluation;
  };
  if (method == "new") return parse_new_evaluation(node, finder.name());
  if (method == "load_from_python") {
    return local([=, bytes = node["bytes"].bytes()](Rank& rank) {
      evaluation(rank).load_from_python(bytes);
    });
  }
  if (method == "batch") return parse_batch(node, finder);
  if (method == "finish") {
    return [=, tag = Tag(node), missing = node.flag_or("allow_missing", false),
            repeats = node.flag_or("allow_repeats", false)](Rank& rank) {
      return then(evaluation(rank).async_finish({tag.label, tag.step, missing, repeats}),
                  [&rank](const EvaluationResult& result) {
                    rank.warnings = result.metrics.warnings().size();
                    return to_json(result, rank.metric_names);
                  });
    };
  }
  if (method == "local")
    return local([=](Rank& rank) { return to_json(evaluation(rank).local(), rank.metric_names); });
  if (method == "flush") {
    return [=, options = FlushOptions{node.flag_or("allow_repeats", false)}](Rank& rank) {
      return then(evaluation(rank).async_flush(options), [] { return Json(); });
    };
  }
  if (method == "save") {
    return [=, tag = Tag(node), repeats = node.flag_or("allow_repeats", false)](Rank& rank) {
      return then(evaluation(rank).async_save(rank.group, {tag.label, tag.step, repeats}),
                  hexadecimal);
    };
  }
  if (method == "take") {
    return local([=, options = TakeOptions{node.flag_or("allow_repeats", false)}](Rank& rank) {
      return hexadecimal(evaluation(rank).take(options));
    });
  }
  if (method == "warnings") return local([](Rank& rank) { return Json(rank.warnings); });
  if (method == "doubt")
    return local([=, text = node["warning"].text()](Rank& rank) { evaluation(rank).doubt(text); });
  if (method == "fingerprint") {
    return local([=, key = node["key"].integer(), digest = node["digest"].integer()](Rank& rank) {
      evaluation(rank).fingerprint(key, digest);
    });
  }
  if (method == "chunks")
    return local([](Rank& rank) { return Json(std::exchange(rank.chunks, {})); });
  if (method == "remaining")
    return local([=](Rank& rank) { return Json(evaluation(rank).remaining().to_vector()); });
  if (method == "resumed")
    return local([=](Rank& rank) { return to_json(evaluation(rank).resumed()); });
  return parse_state_call(node, method, evaluation);
}

Action parse_rows_call(const Node& node, const std::string& method,
                       std::set<std::string>& metric_names) {
  const auto batch = [finder = PassFinder(node)](Rank& rank) -> Batch& {
    return finder.batch(rank);
  };
  if (method == "discard") return local([=](Rank& rank) { batch(rank).discard(); });
  if (method == "skip") return local([=](Rank& rank) { batch(rank).skip(); });
  if (method != "collect") return parse_verb(node, method, metric_names, batch);
  return local([=, name = node["name"].text(), rows = parse_rows(node["values"])](Rank& rank) {
    batch(rank).collect(name, rows);
  });
}

}  // namespace rankwise::conformance
