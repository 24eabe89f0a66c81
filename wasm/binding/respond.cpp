#include "binding/respond.hpp"

#include <algorithm>
#include <array>

#include "rankwise/base/text.hpp"

#include "binding/to_json.hpp"
#include "lessons/agreement.hpp"
#include "lessons/column.hpp"
#include "lessons/uneven.hpp"
#include "stage/numbers.hpp"

namespace lessons {
namespace {

using rankwise::detail::concat;
using Options = std::span<const std::string_view>;

constexpr auto recipe_names = std::to_array<std::string_view>(
    {"gather-each-step", "gather-at-end", "gather-and-cut", "for-metrics", "for-metrics-once",
     "trainer-loss", "rank-0", "mean-of-means", "sum-and-count", "sync-dist", "rankwise"});

class Request {
 public:
  explicit Request(std::string_view text) : json_(Json::parse(text)) {}

  bool flag(const char* name) const { return json_.at(name); }
  double number(const char* name) const { return json_.at(name); }
  const std::string& text(const char* name) const {
    return json_.at(name).get_ref<const std::string&>();
  }
  int integer(const char* name) const {
    require_within(name, number(name), 0, most_samples);
    return json_.at(name);
  }
  std::uint32_t seed() const { return static_cast<std::uint32_t>(integer("seed")); }

  /// The place of the setting's value among `options`, which follow the order of the enumerators.
  template <class Enum>
  Enum choice(const char* name, std::initializer_list<std::string_view> options) const {
    return choice<Enum>(name, Options(options.begin(), options.size()));
  }
  template <class Enum>
  Enum choice(const char* name, Options options) const {
    const auto found = std::ranges::find(options, text(name));
    if (found != options.end()) return static_cast<Enum>(found - options.begin());
    std::string message = concat("The setting \"", name, "\" is ",
                                 rankwise::detail::quote(text(name)), ". Give one of:");
    for (const std::string_view option : options) message += concat(" ", option);
    throw rankwise::InputError(rankwise::ErrorCode::invalid_argument, message);
  }

 private:
  Json json_;
};

Loading loading_of(const Request& request) {
  return {request.choice<Sampler>("sampler", {"torch", "accelerate", "unpadded"}),
          request.integer("batch"), request.integer("ranks"), request.flag("shuffle"),
          request.flag("drop-last")};
}

Recipe recipe_of(const Request& request) { return request.choice<Recipe>("recipe", recipe_names); }

Dataset dataset_of(const Request& request) {
  const int samples = request.integer("samples");
  const bool losses = request.choice<bool>("scores", {"index", "loss"});
  return {losses ? loss_scores(samples) : index_scores(samples),
          loading_for(recipe_of(request), loading_of(request))};
}

Json evaluation(const Request& request) {
  std::optional<Fault> fault;
  if (request.text("fault") != "none") {
    fault = {request.choice<Mishap::Kind>("fault", {"stall", "kill"}), request.integer("victim"),
             request.integer("at")};
  }
  return evaluation_lesson(dataset_of(request), recipe_of(request), fault);
}

Json trial(const Request& request) { return try_recipe(dataset_of(request), recipe_of(request)); }

Json column(const Request& request) {
  const Column read = read_column(
      request.text("text"), request.choice<DecimalMark>("decimal", {"detect", "point", "comma"}));
  const Loading loading = loading_of(request);
  Json trials;
  for (std::size_t index = 0; index < recipe_names.size(); ++index) {
    const auto recipe = static_cast<Recipe>(index);
    trials[recipe_names[index]] = try_recipe({read.scores, loading_for(recipe, loading)}, recipe);
  }
  return {{"headers", read.headers},
          {"guesses", read.guesses},
          {"truth", truth_of({read.scores, loading})},
          {"trials", trials}};
}

Json means(const Request& request) {
  return means_lesson({request.choice<bool>("recipe", {"rank-0", "mean-of-means"}),
                       {request.integer("tokens-0"), request.integer("tokens-1")},
                       {request.number("loss-0"), request.number("loss-1")}});
}

Json shapes(const Request& request) {
  return shapes_lesson({request.choice<Padding>("padding", {"none", "longest", "maximum"}),
                        request.integer("ranks"), request.integer("max-length"), request.seed()});
}

Json agreement(const Request& request) {
  const int ranks = request.integer("ranks");
  if (request.text("story") == "early-stop")
    return early_stopping_lesson(ranks, request.integer("patience"));
  return names_lesson(ranks, request.choice<Names>("story", {"name-order", "extra-name"}));
}

Json uneven(const Request& request) {
  return uneven_lesson(
      {{request.integer("batches-0"), request.integer("batches-1")}, request.flag("training")});
}

Json malformed(const Request& request) {
  return malformed_lesson(
      request.choice<Flaw>("flaw", {"none", "length", "shape", "device", "stride"}));
}

Json rounding(const Request& request) {
  return rounding_lesson({request.integer("samples"),
                          request.choice<bool>("dtype", {"float32", "float64"}), request.seed()});
}

Json replicas(const Request& request) {
  return replicas_lesson(
      {request.choice<Counting>("recipe", {"all-ranks", "data-ranks", "one-copy"}),
       request.integer("data"), request.integer("tensor"), request.integer("context")});
}

struct Lesson {
  std::string_view name;
  Json (*run)(const Request&);
};

constexpr auto all_lessons = std::to_array<Lesson>({
    {"evaluation", evaluation},
    {"trial", trial},
    {"column", column},
    {"means", means},
    {"shapes", shapes},
    {"agreement", agreement},
    {"uneven", uneven},
    {"malformed", malformed},
    {"rounding", rounding},
    {"replicas", replicas},
});

Json run_lesson(const Request& request) {
  std::array<std::string_view, all_lessons.size()> names;
  std::ranges::transform(all_lessons, names.begin(), &Lesson::name);
  return all_lessons[request.choice<std::size_t>("lesson", names)].run(request);
}

}  // namespace

std::string respond(std::string_view request) {
  Json response;
  try {
    response["result"] = run_lesson(Request(request));
  } catch (const rankwise::InputError& error) {
    response["refusal"] = error.what();
  } catch (const Json::exception& error) {
    response["refusal"] = concat("The request is malformed: ", error.what());
  }
  return response.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace lessons
