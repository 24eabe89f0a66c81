// Evaluates a language model on a text file across several processes.
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include <CLI/CLI.hpp>

#include "rankwise/torch.hpp"

#include "evaluate.hpp"
#include "print.hpp"
#include "support/processes.hpp"
#include "support/text_file.hpp"

namespace {

constexpr std::string_view bundled_text =
#include "bundled_text.inc"
    ;

int run(int argc, char** argv) {
  std::string file;
  int world_size = 3;
  std::int64_t batch_size = 12;
  bool json = false;

  CLI::App app("Evaluates a byte-level language model on a text file, across processes.",
               "./dev demo");
  const CLI::Option* const file_option = app.add_option(
      "FILE", file, "UTF-8 text with a sample on each non-empty line (default: a bundled text)");
  app.add_option("--world", world_size, "How many processes to start")
      ->check(CLI::Range(1, 64))
      ->capture_default_str();
  app.add_option("--batch", batch_size, "Samples in each process's batch")
      ->check(CLI::Range(1, 1'000'000))
      ->capture_default_str();
  app.add_flag("--json", json, "Print rankwise's results alone, as one JSON object");
  CLI11_PARSE(app, argc, argv);

  // Read before any process starts, so that a bad file gets one message and a pipe is read once.
  const std::vector<std::string> lines =
      file_option->empty() ? example::split_samples(bundled_text, "the bundled text")
                           : example::read_samples(file);

  const auto rank_main = [&](const example::Place& place) {
    const rankwise::Group group = rankwise::from_store(place.store, place.rank, place.size);
    const demo::Findings findings =
        group.guard([&] { return demo::evaluate(group, lines, batch_size); });
    // Every rank has the findings. Only printing belongs to one.
    if (group.rank() != 0) return;
    if (json) {
      demo::print_json(findings);
    } else {
      demo::print_table(findings, lines, group.size(), batch_size);
    }
  };
  return example::run_processes(world_size, rank_main);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "demo: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
