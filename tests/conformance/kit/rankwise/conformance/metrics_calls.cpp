#include "rankwise/conformance/action.hpp"
#include "rankwise/protocol/channel.hpp"

namespace rankwise::conformance {
namespace {

using Verb = std::function<void(Recorder&, const std::string& name, const View& values)>;

// It goes by the group's exchanges and never sleeps, so every backend makes the same ones.
class LateTransfer final : public Transfer {
 public:
  LateTransfer(int exchanges, Group group, View values)
      : group_(std::move(group)),
        due_(detail::channel_of(group_)->exchanges() + static_cast<std::uint64_t>(exchanges)),
        values_(std::move(values)),
        host_(static_cast<std::size_t>(values_.size()) * size_of(values_.dtype())) {}

  const std::byte* host() const { return host_.data(); }
  bool ready() override {
    if (detail::channel_of(group_)->exchanges() < due_) return false;
    values_.copy_to(host_.data());
    return true;
  }
  bool wait(std::chrono::milliseconds /*timeout*/) override { return ready(); }

 private:
  Group group_;
  std::uint64_t due_;
  View values_;
  std::vector<std::byte> host_;
};

View arriving_after(int exchanges, const Group& group, const View& values) {
  const auto transfer = std::make_shared<LateTransfer>(exchanges, group, values);
  return View::arriving(transfer->host(), values.dtype(), values.shape(), transfer);
}

std::optional<Average> parse_average(const Node& node) {
  static const std::map<std::string, Average> averages{{"micro", Average::micro},
                                                       {"macro", Average::macro},
                                                       {"weighted", Average::weighted},
                                                       {"binary", Average::binary}};
  const std::optional<Node> word = node.find("average");
  if (!word) return std::nullopt;
  if (!averages.contains(word->text())) word->reject("expected an average");
  return averages.at(word->text());
}

Shape parse_entry_shape(const Node& node) {
  Shape shape;
  if (const std::optional<Node> extents = node.find("shape")) {
    for (const Node& extent : extents->items()) shape.push_back(extent.integer(-1, 1 << 20));
  }
  return shape;
}

Verb parse_labelled_verb(const Node& node, const std::string& verb, const RecordOptions& usual) {
  const View labels = parse_array(node["labels"]);
  LabelOptions options{usual.mask,  parse_array(node, "weight"),    usual.nan, usual.by,
                       usual.shard, node.optional_integer("ignore")};
  options.average = parse_average(node);
  if (verb == "auroc" || verb == "average_precision") {
    const auto method = verb == "auroc" ? &Recorder::auroc : &Recorder::average_precision;
    return [=](Recorder& to, const std::string& name, const View& values) {
      (to.*method)(name, values, labels, options);
    };
  }
  if (verb == "top_k") {
    return [=, k = node["k"].integer()](Recorder& to, const std::string& name, const View& values) {
      to.top_k(name, values, labels, k, options);
    };
  }
  options.multilabel = node.flag_or("multilabel", false);
  return [=, classes = node["classes"].integer()](Recorder& to, const std::string& name,
                                                  const View& values) {
    to.classify(name, values, labels, classes, options);
  };
}

auto with_interval(const Node& node, auto options) {
  if (const std::optional<Node> given = node.find("interval"))
    options.interval = parse_real(*given);
  options.seed = node.optional_integer("seed").value_or(options.seed);
  options.resamples = node.optional_integer("resamples").value_or(options.resamples);
  return options;
}

Verb parse_verb_options(const Node& node, const std::string& verb) {
  static const std::map<std::string, decltype(&Recorder::sum)> plain{
      {"sum", &Recorder::sum}, {"total", &Recorder::total}, {"min", &Recorder::min},
      {"max", &Recorder::max}, {"count", &Recorder::count}, {"median", &Recorder::median}};
  const std::optional<Node> by = node.find("by");
  const RecordOptions usual{parse_array(node, "mask"), parse_nan(node),
                            by ? std::optional<Keys>(parse_keys(*by)) : std::nullopt,
                            node.optional_integer("shard"), parse_entry_shape(node)};
  const auto bind = [](auto method, const auto&... rest) -> Verb {
    return [=](Recorder& to, const std::string& name, const View& values) {
      (to.*method)(name, values, rest...);
    };
  };
  if (plain.contains(verb)) return bind(plain.at(verb), usual);
  if (verb == "ratio") return bind(&Recorder::ratio, parse_array(node["denominators"]), usual);
  if (verb == "quantile") return bind(&Recorder::quantile, parse_real(node["q"]), usual);
  if (verb == "mean") {
    return bind(&Recorder::mean,
                with_interval(node, MeanOptions{usual.mask, parse_array(node, "weight"), usual.nan,
                                                usual.by, usual.shard, usual.shape}));
  }
  if (verb == "pass_at_k" || verb == "best_of_k") {
    return bind(verb == "pass_at_k" ? &Recorder::pass_at_k : &Recorder::best_of_k,
                node["k"].integer(),
                with_interval(node, PartsOptions{usual.mask, usual.nan, usual.by, usual.shard}));
  }
  if (verb == "histogram") {
    return bind(&Recorder::histogram, parse_array(node["edges"]),
                HistogramOptions{usual.mask, parse_array(node, "weight"), usual.nan, usual.by,
                                 usual.shard});
  }
  if (verb == "var" || verb == "std" || verb == "sem") {
    const auto root = verb == "std" ? &Recorder::std : &Recorder::sem;
    return bind(
        verb == "var" ? &Recorder::var : root,
        SpreadOptions{usual.mask, parse_array(node, "weight"), usual.nan, usual.by, usual.shard,
                      node.optional_integer("correction").value_or(1), usual.shape});
  }
  if (verb == "average_precision" || verb == "top_k") return parse_labelled_verb(node, verb, usual);
  if (verb == "correlation") return bind(&Recorder::correlation, parse_array(node["y"]), usual);
  if (verb == "covariance") {
    return bind(&Recorder::covariance,
                CovarianceOptions{usual.mask, usual.nan, usual.by, usual.shard,
                                  node.optional_integer("correction").value_or(1)});
  }
  if (verb == "last") return bind(&Recorder::last, node["step"].integer(), usual);
  if (verb == "throughput")
    return bind(&Recorder::throughput, parse_real(node["seconds"]), node["step"].integer(), usual);
  return verb == "auroc" || verb == "classify" ? parse_labelled_verb(node, verb, usual) : nullptr;
}

}  // namespace

Action parse_verb(const Node& node, const std::string& verb, std::set<std::string>& metric_names,
                  const std::function<Recorder&(Rank&)>& recorder) {
  const Verb record = parse_verb_options(node, verb);
  if (!record) return nullptr;
  const std::string name = *metric_names.insert(node["name"].text()).first;
  const std::optional<Node> late = node.find("late");
  const int exchanges = late ? late->integer(1, 1000) : 0;
  return local([=, values = parse_array(node["values"])](Rank& rank) {
    record(recorder(rank), name,
           exchanges > 0 ? arriving_after(exchanges, rank.group, values) : values);
  });
}

Action parse_metrics_call(const Node& node, const std::string& method,
                          std::set<std::string>& metric_names) {
  const auto metrics = [](Rank& rank) -> Metrics& { return rank.metrics; };
  if (method == "sync") {
    return [tag = Tag(node), reset = node.flag_or("reset", true)](Rank& rank) {
      return then(rank.metrics.async_sync({tag.label, tag.step, reset}),
                  [&rank](const Report& report) {
                    Json json = to_json(report, rank.metric_names);
                    // No metric has the empty name.
                    if (!report.warnings().empty())
                      json[""] = {{"warnings", report.warnings().size()}};
                    return json;
                  });
    };
  }
  if (method == "local")
    return local([](Rank& rank) { return to_json(rank.metrics.local(), rank.metric_names); });
  if (method == "new") {
    return local([options = MetricsOptions{node.optional_integer("shard")}](Rank& rank) {
      rank.metrics = Metrics(rank.group, options);
    });
  }
  if (method == "save")
    return [tag = Tag(node)](Rank& rank) {
      return then(rank.metrics.async_save(rank.group, tag.options()), hexadecimal);
    };
  if (method == "snapshot")
    return local([](Rank& rank) { return Json(to_hex(rank.metrics.snapshot())); });
  if (method == "take") return local([](Rank& rank) { return hexadecimal(rank.metrics.take()); });
  if (method == "discard" && node.flag_or("totals", false)) {
    return local([name = node.text_or("name", "")](Rank& rank) {
      const DiscardOptions options{.totals = true};
      name.empty() ? rank.metrics.discard(options) : rank.metrics.discard(name, options);
    });
  }
  if (method == "integer_keys") {
    return local([name = node["name"].text()](Rank& rank) {
      return Json(rank.metrics.local().integer_keys(name));
    });
  }
  if (Action action = parse_state_call(node, method, metrics)) return action;
  return parse_verb(node, method, metric_names, metrics);
}

}  // namespace rankwise::conformance
