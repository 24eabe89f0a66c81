// Release 0.1 wrote its snapshots from C++ with: write_snapshots FOLDER
#include <filesystem>
#include <fstream>
#include <iostream>
#include <utility>

#include <rankwise/sim.hpp>

#include "saved_runs.hpp"

namespace released {
namespace {

using namespace rankwise;
using Files = std::map<std::string, std::vector<std::byte>>;

Ids done_by(const Group& group) { return group.rank() == 0 ? Ids{5, 0} : Ids{2, 3}; }

void save_metrics(const Group& group, Files& files) {
  Metrics metrics(group);
  metrics.total("tokens", 100);
  metrics.total("replicated", 7, {.shard = 0});
  metrics.sum("earlier", 1);
  metrics.sync();
  files["metrics_totals"] = metrics.snapshot();
  metrics.total("tokens", 10);
  record_verbs(metrics, done_by(group));
  files["metrics"] = metrics.save();
}

void save_verbs_and_fields(const Group& group, Files& files) {
  Ids ids = done_by(group);
  if (group.rank() == 1) ids.push_back(5);  // Filler.
  Evaluation evaluation(group, {.size = samples, .name = "größe"});
  Batch batch = evaluation.batch(ids);
  record_verbs(batch, ids);
  collect_fields(batch, ids);
  files["evaluation"] = evaluation.save();
}

void save_options(const Group& group, Files& files) {
  const auto half_done = [&](EvaluationOptions options) {
    Evaluation evaluation(group, std::move(options));
    record_little(evaluation.batch(done_by(group)), done_by(group));
    return evaluation.save();
  };
  files["root_1_on_" + std::to_string(group.rank())] = half_done({.size = samples, .root = 1});
  files["sink"] = half_done({.size = samples, .sink = [](const Chunk&) {}});

  for (const auto& [name, plan] : plans(group.size())) {
    Evaluation evaluation(group, {.plan = plan});
    record_little(evaluation.batch(), plan.batch(group.rank(), 0));
    files[name] = evaluation.save();
  }

  Evaluation with_parts(group);
  record_parts(with_parts, group.rank() == 0 ? 3 : std::int64_t{1} << 40);
  files["parts"] = with_parts.save();

  Evaluation empty(group, {.size = samples});
  record_little(empty.batch(Ids{}), {});
  files["empty_batch"] = empty.save();
}

// Only what Python has a kind for, so that it can finish this pass.
void save_shared_kinds(const Group& group, Files& files) {
  const bool first = group.rank() == 0;
  Evaluation evaluation(group, {.size = 3});
  Batch batch = evaluation.batch({first ? 0 : 2});
  batch.mean("loss", {first ? 1.0 : 4.0});
  batch.collect("text", Rows(first ? "größe" : ""));
  batch.collect("bytes", Rows(std::vector(first ? 1U : 2U, std::byte{255})));
  batch.collect("tokens", first ? Rows{{0, 1}} : Rows{{0, 1, 2}});
  files["evaluation_shared"] = evaluation.save();
}

void write(const std::filesystem::path& folder) {
  const auto program = [](const Group& group) {
    Files files;
    save_metrics(group, files);
    save_verbs_and_fields(group, files);
    save_options(group, files);
    save_shared_kinds(group, files);
    return files;
  };
  for (const Files& files : simulate(2, program)) {
    for (const auto& [name, bytes] : files) {
      std::ofstream file(folder / (name + ".bin"), std::ios::binary);
      file.exceptions(std::ios::failbit);
      file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    }
  }
}

}  // namespace
}  // namespace released

int main(int count, char** arguments) try {
  if (count != 2) throw std::invalid_argument("Give the folder to write to.");
  released::write(arguments[1]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
