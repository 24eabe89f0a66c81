#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iomanip>
#include <map>
#include <set>
#include <sstream>

#include "rankwise/base/text.hpp"
#include "rankwise/conformance/node.hpp"
#include "rankwise/conformance/suite.hpp"

namespace rankwise::conformance {
namespace {

// For each area: the cases that passed, and all of them.
using Column = std::map<std::string, std::pair<int, int>>;
using Columns = std::map<std::string, Column>;

// Areas are in capitals, so this sorts after them.
constexpr const char* all_areas = "all cases";

Column column_of(const Results& results) {
  Column column;
  for (const CaseResult& result : results.cases) {
    std::set<std::string> areas{all_areas};
    for (const std::string& rule : result.rules) areas.insert(rule.substr(0, rule.find('-')));
    for (const std::string& area : areas) {
      column[area].first += result.passed ? 1 : 0;
      ++column[area].second;
    }
  }
  return column;
}

// A file for each backend, which appears whole, so backends may run at the same time.
void save(const Results& results, const std::filesystem::path& folder) {
  std::string name = results.backend;
  std::ranges::replace(name, '/', '_');
  std::filesystem::create_directories(folder);
  std::ofstream(folder / (name + ".part")) << Json(Columns{{results.backend, column_of(results)}});
  std::filesystem::rename(folder / (name + ".part"), folder / (name + ".json"));
}

Columns saved_in(const std::filesystem::path& folder) {
  Columns columns;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const std::filesystem::path& file = entry.path();
    if (file.extension() == ".json") columns.merge(Json::parse(std::ifstream(file)).get<Columns>());
  }
  return columns;
}

std::string draw(Columns columns) {
  std::set<std::string> areas;
  std::ostringstream out;
  const auto width_of = [](const std::string& backend) {
    return std::max(static_cast<int>(backend.size()), 9) + 3;
  };
  out << std::left << std::setw(10) << "Rules" << std::right;
  for (const auto& [backend, column] : columns) {
    out << std::setw(width_of(backend)) << backend;
    for (const auto& [area, counts] : column) areas.insert(area);
  }
  for (const std::string& area : areas) {
    out << '\n' << std::left << std::setw(10) << area << std::right;
    for (auto& [backend, column] : columns) {
      const auto [passed, all] = column[area];
      out << std::setw(width_of(backend))
          << detail::concat(passed == all ? "" : "FAIL ", passed, "/", all);
    }
  }
  return out.str() + '\n';
}

}  // namespace

std::string publish(const Results& results) {
  const char* const folder =
      std::getenv("RANKWISE_CONFORMANCE_RESULTS");  // NOLINT(concurrency-mt-unsafe)
  if (folder == nullptr) return draw({{results.backend, column_of(results)}});

  save(results, folder);
  return draw(saved_in(folder));
}

}  // namespace rankwise::conformance
