#include "rankwise/evaluation/format1/python_fields.hpp"

#include <algorithm>

#include "rankwise/base/text.hpp"
#include "rankwise/data/object_wire.hpp"
#include "rankwise/data/row_slices.hpp"
#include "rankwise/evaluation/format1/python_json.hpp"

namespace rankwise::detail {
namespace {

using Form = RowType::Form;
using Key = Rows::Column::Key;

constexpr char json_mark = '\xFF';  // No UTF-8 has it.

// One level of a stored name.
struct Step {
  enum class Into : std::uint8_t { dict, tuple, list, each_row };

  Into into;
  Key key = Key::position;
  std::string name{};

  friend bool operator==(const Step&, const Step&) = default;
};

// As in: sample["masks"](0)@torch.
struct StoredName {
  std::string root;
  std::vector<Step> steps{};
  bool tensors = false;
};

std::optional<Step> take_step(std::string_view& rest) {
  if (take(rest, "[:]")) return Step{Step::Into::each_row};
  if (rest.starts_with("[\"") && take(rest, "[")) {
    std::optional<std::string> key = take_json_string(rest);
    if (!key || !take(rest, "]")) return std::nullopt;
    return Step{Step::Into::dict, Key::text, *std::move(key)};
  }
  const std::size_t kind = std::string_view("[(<").find(rest.front());
  if (kind == std::string_view::npos) return std::nullopt;
  const std::size_t end = rest.find(std::string_view("])>")[kind]);
  const std::string_view digits = rest.substr(1, end - 1);
  if (end == std::string_view::npos || !is_integer_text(digits) ||
      (kind > 0 && digits.starts_with('-')))
    return std::nullopt;
  rest.remove_prefix(end + 1);
  return Step{static_cast<Step::Into>(kind), kind == 0 ? Key::integer : Key::position,
              std::string(digits)};
}

// A name outside the grammar comes from C++, and stands for itself.
StoredName parse_name(std::string_view name) {
  std::string_view rest = name;
  std::optional<std::string> root = std::string(rest.substr(0, rest.find_first_of("[(<@\"")));
  rest.remove_prefix(root->size());
  if (root->empty()) root = take_json_string(rest);
  if (!root || root->empty() || !is_utf8(*root)) return {std::string(name)};

  StoredName stored{*root};
  while (!rest.empty() && rest != "@torch") {
    std::optional<Step> step = take_step(rest);
    if (!step) return {std::string(name)};
    stored.steps.push_back(*std::move(step));
  }
  stored.tensors = !rest.empty();
  return stored;
}

bool has_json(const Rows& rows) {
  for (std::int64_t row = 0; RowStore::of(rows).form() == Form::text && row < rows.size(); ++row) {
    if (rows.text(row).starts_with(json_mark)) return true;
  }
  return false;
}

Rows with_objects_for_json(const Rows& rows) {
  if (!has_json(rows)) return rows;
  Rows objects;
  for (std::int64_t row = 0; row < rows.size(); ++row) {
    const std::string_view text = rows.text(row);
    const std::optional<Object> object =
        text.starts_with(json_mark) ? read_python_json(text.substr(1)) : std::nullopt;
    objects.push_object(object ? *object : rows.object(row));
  }
  return objects;
}

// The stored fields that share the start of their names.
struct Tree {
  Step step{Step::Into::dict};
  std::optional<Rows> leaf{};
  std::vector<Tree> branches{};

  void insert(std::span<const Step> steps, Rows rows) {
    if (steps.empty()) {
      leaf = std::move(rows);
      return;
    }
    auto branch = std::ranges::find(branches, steps.front(), &Tree::step);
    if (branch == branches.end()) {
      // Names sort as text, which puts position 10 before 2.
      const auto comes_later = [&mine = steps.front()](const Tree& other) {
        return mine.key == Key::position && std::pair(other.step.name.size(), other.step.name) >
                                                std::pair(mine.name.size(), mine.name);
      };
      branch = branches.insert(std::ranges::find_if(branches, comes_later), Tree{steps.front()});
    }
    branch->insert(steps.subspan(1), std::move(rows));
  }

  std::int64_t size() const { return leaf ? leaf->size() : branches.front().size(); }

  Object object(std::int64_t row) const {
    if (leaf) return leaf->object(row);
    const Step::Into into = branches.front().step.into;
    Object::List items;
    for (const Tree& branch : branches) {
      const std::string& key = branch.step.name;
      if (into == Step::Into::dict)
        items.push_back(branch.step.key == Key::integer ? integer_object(key) : Object{key});
      items.push_back(branch.object(row));
    }
    if (into == Step::Into::dict) return {Object::Dict{std::move(items)}};
    return into == Step::Into::tuple ? Object{Object::Tuple{std::move(items)}}
                                     : Object{std::move(items)};
  }

  Rows rows() const {
    if (leaf) return *leaf;
    const auto each_row = std::ranges::find(branches, Step{Step::Into::each_row}, &Tree::step);
    if (each_row != branches.end()) {
      Rows objects = RowSlices().copy(Schema{{Form::objects}});
      for (std::int64_t row = 0; row < size(); ++row) objects.push_object(each_row->object(row));
      return objects;
    }
    std::vector<Rows::Column> columns;
    for (const Tree& branch : branches) {
      const bool in_tuple = branch.step.key == Key::position;
      columns.push_back(
          {in_tuple ? concat(columns.size()) : branch.step.name, branch.rows(), branch.step.key});
    }
    return Rows::records(std::move(columns));
  }
};

}  // namespace

bool fits_format_1(std::string_view name, const Rows& rows) {
  return RowStore::of(rows).form() <= Form::bytes && !rows.are_tensors() &&
         parse_name(name).root == name && !has_json(rows);
}

Fields::Map read_python_fields(const Fields::Map& stored) try {
  std::map<std::string, Tree> trees;
  for (const auto& [stored_name, stored_rows] : stored) {
    const StoredName name = parse_name(stored_name);
    Rows rows = with_objects_for_json(stored_rows);
    if (name.tensors) rows.mark_as_tensors();
    trees[name.root].insert(name.steps, std::move(rows));
  }
  Fields::Map fields;
  for (const auto& [name, tree] : trees) fields.emplace(name, tree.rows());
  return fields;
} catch (const InputError& error) {
  Reader({}, Reader::from_snapshot)
      .reject(concat("its fields are not Python's (", error.what(), ")"));
}

}  // namespace rankwise::detail
