#include "handles.hpp"

using namespace rankwise;
using namespace rankwise::c;

namespace {

const Report& report_of(const rankwise_report* report) {
  return required(report, "the report").report;
}

}  // namespace

rankwise_status rankwise_report_get(const rankwise_report* report, const char* name,
                                    double* value) {
  return output(value, [&] { return report_of(report)[required_text(name, "the name")]; });
}

rankwise_status rankwise_report_integer(const rankwise_report* report, const char* name,
                                        int64_t* value) {
  return output(value,
                [&] { return report_of(report)[required_text(name, "the name")].integer(); });
}

rankwise_status rankwise_report_count(const rankwise_report* report, const char* name,
                                      int64_t* count) {
  return output(count, [&] { return report_of(report).count(required_text(name, "the name")); });
}

rankwise_status rankwise_report_array(const rankwise_report* report, const char* name,
                                      rankwise_array* array) {
  return output(array,
                [&] { return array_of(report_of(report).array(required_text(name, "the name"))); });
}

rankwise_status rankwise_report_names(const rankwise_report* report, rankwise_array* names) {
  return output(names, [&] {
    std::vector<std::string> all;
    for (const auto& [name, value] : report_of(report)) all.push_back(name);
    return cached(report->names, all);
  });
}

rankwise_status rankwise_report_warnings(const rankwise_report* report, rankwise_array* warnings) {
  return output(warnings, [&] {
    const std::vector<std::string>& all = report_of(report).warnings();
    return cached(report->warnings, all);
  });
}

rankwise_status rankwise_report_json(const rankwise_report* report, const char** json) {
  return output(json, [&] {
    const Report& source = report_of(report);
    if (report->json.empty()) report->json = source.to_json();
    return report->json.c_str();
  });
}

void rankwise_report_free(rankwise_report* report) { delete report; }
