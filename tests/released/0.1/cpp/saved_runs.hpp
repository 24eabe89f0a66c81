// What the runs behind the snapshots record, both before they are saved and after.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <rankwise/rankwise.hpp>

namespace released {

using Ids = std::vector<std::int64_t>;

inline constexpr std::int64_t samples = 6;
inline const Ids shuffle{5, 0, 3, 2, 4, 1};

template <class T>
std::vector<T> pick(const std::vector<T>& column, const Ids& ids) {
  std::vector<T> picked;
  for (const std::int64_t id : ids) picked.push_back(column[static_cast<std::size_t>(id)]);
  return picked;
}

struct Variant {
  std::string suffix;
  std::vector<double> x{1, 4, 2, 3, 8, 6};
  std::vector<double> weights{};
  std::vector<std::string> keys{};
};

inline void record_variant(rankwise::Recorder& to, const Ids& ids, const Variant& variant) {
  const auto x = pick(variant.x, ids);
  const auto labels = pick<int>({0, 1, 1, 0, 0, 1}, ids);
  const auto name = [&](const char* verb) { return verb + variant.suffix; };
  rankwise::RecordOptions plain{.nan = rankwise::Nan::skip};
  rankwise::MeanOptions mean{.nan = rankwise::Nan::skip};
  if (!variant.keys.empty()) plain.by = mean.by = pick(variant.keys, ids);
  if (!variant.weights.empty()) mean.weight = pick(variant.weights, ids);
  const rankwise::SpreadOptions spread{.weight = mean.weight, .nan = mean.nan, .by = mean.by};
  const rankwise::LabelOptions labelled{.weight = mean.weight, .nan = mean.nan, .by = mean.by};

  to.mean(name("mean"), x, mean);
  to.var(name("var"), x, spread);
  to.std(name("std"), x, spread);
  to.auroc(name("auroc"), x, labels, labelled);
  to.classify(name("classify"), pick<int>({0, 1, 0, 0, 1, 1}, ids), labels, 3, labelled);
  if (mean.weight) return;
  to.sum(name("sum"), x, plain);
  to.total(name("total"), x, plain);
  to.min(name("min"), x, plain);
  to.max(name("max"), x, plain);
  to.count(name("count"), x, plain);
  to.ratio(name("ratio"), x, pick<int>({1, 1, 2, 2, 2, 4}, ids), plain);
  to.quantile(name("quantile"), x, 0.25, plain);
  to.median(name("median"), x, plain);
}

inline void record_verbs(rankwise::Recorder& to, const Ids& ids) {
  record_variant(to, ids, {.suffix = ""});
  record_variant(to, ids, {.suffix = " by", .keys = {"a", "a", "a", "é", "é", "é"}});
  record_variant(to, ids, {.suffix = " skip", .x = {1, 4, NAN, 3, NAN, 6}});
  record_variant(to, ids, {.suffix = " weighted", .weights = {2, 0.5, 0.5, 1, 0.5, 1.5}});
  to.sum("integers", pick<std::int64_t>({std::int64_t{1} << 62, 1, 0, 0, 0, 2}, ids));
  to.sum("cancelling", pick<double>({1e300, -1e300, 5e-324, 0, 0, 0}, ids));

  // The rows of x and -x, for class 1 and class 0.
  Eigen::MatrixXd scores(std::ssize(ids), 2);
  Eigen::Index row = 0;
  for (const double x : pick(Variant{}.x, ids)) scores.row(row++) << -x, x;
  to.auroc("auroc of classes", scores, pick<int>({0, 1, 1, 0, 0, 1}, ids));
}

struct Array {
  rankwise::DType dtype;
  rankwise::Shape shape;
  std::vector<std::byte> bytes;
};

// Bit patterns stand for the numbers, since rows must keep their bits whatever those mean.
inline Array array_of(std::int64_t id, std::size_t dtype, std::size_t dimensions) {
  constexpr std::array<std::int64_t, 13> widths{1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  Array array{static_cast<rankwise::DType>(dtype), {}, {}};
  if (dimensions > 1) array.shape.push_back(1 + (id % 2));
  if (dimensions > 0) array.shape.push_back(id % 3);
  std::int64_t size = widths.at(dtype);
  for (const std::int64_t extent : array.shape) size *= extent;
  for (std::int64_t at = 0; at < size; ++at) {
    array.bytes.push_back(
        static_cast<std::byte>((255 + (37 * id) + (11 * at)) % (dtype > 0 ? 256 : 2)));
  }
  return array;
}

inline std::map<std::string, std::vector<Array>> array_fields() {
  std::map<std::string, std::vector<Array>> fields;
  const auto add = [&](const std::string& name, std::size_t dtype, std::size_t dimensions) {
    for (std::int64_t id = 0; id < samples; ++id) {
      fields[name].push_back(array_of(id, dtype, dimensions));
    }
  };
  for (std::size_t dtype = 0; dtype < 13; ++dtype) {
    for (std::size_t dimensions = 0; dimensions < 3; ++dimensions) {
      add("dtype " + std::to_string(dtype) + " in " + std::to_string(dimensions), dtype,
          dimensions);
    }
  }
  // The Python package spells the parts of a field like these. In C++ they are names like any
  // other.
  std::size_t dtype = 0;
  for (const char* name : {"a", R"(a["b"])", R"(a["c"])", "top(5)", "t(0)", "t(1)", "x", "x@torch",
                           "r[:]<0>@torch", R"("quoted")", "größe[", "d[-1]"}) {
    add(name, ++dtype, 1);
  }
  return fields;
}

inline std::map<std::string, std::vector<std::string>> text_fields() {
  // The Python package marks JSON with the byte FF. In C++ it is a byte like any other.
  return {
      {"text", {"", "plain", "größe \U0001F600", {'a', '\0', '\n'}, "\xE6\x97", "\xED\xA0\x80"}},
      {"marked", {"\xFF", "\xFFnull", "\xFF[1]", "\xFF\"a\"", "\xFF{", "\xFF{\"bytes\":\"00\"}"}},
      {R"(s[:]["text"])", {"\xFFtrue", "b", "c", "d", "e", "f"}},
  };
}

inline std::vector<std::vector<std::byte>> byte_rows() {
  constexpr std::byte mark{255};
  return {{}, {mark}, {mark, std::byte{'1'}}, {std::byte{0}}, {}, {std::byte{'a'}}};
}

inline void collect_fields(rankwise::Batch& batch, const Ids& ids) {
  for (const auto& [name, arrays] : array_fields()) {
    rankwise::Rows rows;
    for (const Array& array : pick(arrays, ids)) {
      rows.push_back(rankwise::View(array.bytes.data(), array.dtype, array.shape));
    }
    batch.collect(name, rows);
  }
  for (const auto& [name, texts] : text_fields()) batch.collect(name, pick(texts, ids));
  batch.collect("bytes", pick(byte_rows(), ids));
}

inline void record_little(rankwise::Batch batch, const Ids& ids) {
  batch.sum("ids", ids);
  batch.collect("id", ids);
  batch.collect(R"(a["b"])", pick<std::string>({"a", "b", "c", "d", "e", "f"}, ids));
}

inline void record_parts(rankwise::Evaluation& evaluation, std::int64_t id) {
  const Ids parts{0, 3};
  rankwise::Batch batch = evaluation.batch({id, id}, {.part = parts});
  batch.sum("parts", parts);
  batch.collect("sum", Ids{id, id + 3});
}

inline std::map<std::string, rankwise::Plan> plans(int world_size) {
  using rankwise::Plan;
  return {
      {"distributed_sampler",
       Plan::distributed_sampler(samples, {.world_size = world_size, .order = shuffle})},
      {"batch_shard", Plan::batch_shard(samples, {.world_size = world_size, .order = shuffle})},
      {"strided", Plan::strided(samples, {.world_size = world_size, .order = shuffle})},
      {"contiguous", Plan::contiguous(samples, {.world_size = world_size, .order = shuffle})},
  };
}

}  // namespace released
