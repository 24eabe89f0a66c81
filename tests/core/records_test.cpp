// Records and objects, as C++ makes and reads them. The conformance cases move them between ranks.
#include <string>

#include "support/checks.hpp"

namespace rankwise::test {
namespace {

using Key = Rows::Column::Key;

Rows samples() { return Rows::records({{"tokens", Rows{{5, 6}, {7}}}, {"text", Rows{"ab", "c"}}}); }

Object nested(std::size_t depth) {
  Object object;
  while (depth-- > 0) {
    Object::List outer;
    outer.push_back(std::move(object));
    object = {std::move(outer)};
  }
  return object;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(records)

BOOST_AUTO_TEST_CASE(a_field_of_records_is_read_by_column_or_by_row) {
  Evaluation evaluation(Group::solo(), {.size = 2});
  evaluation.batch({1, 0}).collect("sample", samples());
  const Rows rows = evaluation.finish().rows["sample"];
  BOOST_TEST(rows.size() == 2);
  BOOST_TEST(rows.column("text").text(0) == "c");
  CHECK_SAME(rows.column("tokens")[1].to_vector<int>(), std::vector{5, 6});
  CHECK_SAME(rows.column("tokens").elements().to_vector<int>(), std::vector{7, 5, 6});

  const auto row = std::get<Object::Dict>(rows.object(1).value);
  BOOST_TEST_REQUIRE(row.items.size() == 4U);
  BOOST_TEST(std::get<std::string>(row.items[2].value) == "text");
  BOOST_TEST(std::get<std::string>(row.items[3].value) == "ab");
}

BOOST_AUTO_TEST_CASE(reading_them_the_wrong_way_names_the_right_one) {
  Rows objects;
  objects.push_object({});
  check_throws([] { return samples()[0]; }, ErrorCode::invalid_dtype, {"column()"});
  check_throws([] { return samples().column("txt"); }, ErrorCode::unknown_name,
               {"txt", R"("tokens", "text")"});
  check_throws([&] { return objects.text(0); }, ErrorCode::invalid_dtype, {"object()"});
  check_throws([&] { return pad(objects); }, ErrorCode::invalid_dtype, {"object()"});
  check_throws([] { return stack(samples()); }, ErrorCode::invalid_dtype, {"column()"});
  check_throws([] { samples().push_back("a"); }, ErrorCode::type_conflict, {"records"});
}

BOOST_AUTO_TEST_CASE(columns_are_equally_long_and_have_names_of_their_own) {
  const auto refuses = [](const std::vector<Rows::Column>& columns, ErrorCode code, Words words) {
    check_throws([&] { return Rows::records(columns); }, code, words);
  };
  refuses({}, ErrorCode::invalid_argument, {"no columns"});
  refuses({{"a", Ids{1, 2}}, {"b", Ids{1}}}, ErrorCode::invalid_shape,
          {R"("a" has 2 rows)", R"("b" has 1)"});
  refuses({{"a", 1}, {"a", 2}}, ErrorCode::invalid_name, {"two columns"});
  refuses({{"01", 1, Key::integer}}, ErrorCode::invalid_name, {"no integer"});
  refuses({{"1", 1, Key::position}}, ErrorCode::invalid_name, {"positions"});
  refuses({{"0", 1, Key::position}, {"a", 1}}, ErrorCode::invalid_name, {"positions"});
  refuses({{"a", 1, Key::named_position}, {"b", 1}}, ErrorCode::invalid_name, {"kind of key"});
  refuses({{"a", 1}, {"b", 1, Key::attribute}}, ErrorCode::invalid_name, {"kind of key"});
}

BOOST_AUTO_TEST_CASE(a_row_of_named_columns_has_their_names) {
  const Rows tuples =
      Rows::records({{"z", 1, Key::named_position}, {"a", "b", Key::named_position}});
  const auto tuple = std::get<Object::NamedTuple>(tuples.object(0).value);
  BOOST_TEST_REQUIRE(tuple.items.size() == 4U);
  BOOST_TEST(std::get<std::string>(tuple.items[2].value) == "a");
  BOOST_TEST(std::get<std::string>(tuple.items[3].value) == "b");
  BOOST_TEST((tuples == Rows::records({{"0", 1, Key::position}, {"1", "b", Key::position}})));

  const Rows dicts = Rows::records({{"z", 1, Key::attribute}});
  const auto dict = std::get<Object::NamedDict>(dicts.object(0).value);
  BOOST_TEST(std::get<std::string>(dict.items.at(0).value) == "z");
}

BOOST_AUTO_TEST_CASE(a_refused_object_leaves_no_mark) {
  Rows rows;
  rows.push_object({Object::Array(Ids{1})});
  const Rows before = rows;
  const auto refuses = [&](const Object& object, ErrorCode code) {
    check_throws([&] { rows.push_object(object); }, code);
    BOOST_TEST((rows == before));
  };
  refuses({Object::List{{1}, {Object::BigInteger{"12"}}}}, ErrorCode::invalid_argument);
  refuses({Object::Dict{{{"key"}}}}, ErrorCode::invalid_argument);
  refuses({Object::NamedTuple{{{1}, {2}}}}, ErrorCode::invalid_argument);
  refuses({Object::NamedDict{{{"a"}, {1}, {"a"}, {2}}}}, ErrorCode::invalid_argument);
  refuses({Object::Array(Doubles{1})}, ErrorCode::type_conflict);
  refuses(nested(limits::depth + 1), ErrorCode::limit_exceeded);
  rows.push_object(nested(limits::depth));
  BOOST_TEST((Group::solo().gather(rows).rows == rows));
  BOOST_TEST(std::holds_alternative<Object::List>(rows.object(1).value));
}

BOOST_AUTO_TEST_CASE(a_copy_and_what_was_collected_do_not_change_with_the_original) {
  Rows texts{"a"};
  const Rows copy = texts;
  const View elements = texts.elements();
  Evaluation evaluation(Group::solo());
  evaluation.batch({0}).collect("x", texts);
  texts.push_back(std::string(1000, 'b'));
  texts.push_back(texts.text(0));
  BOOST_TEST(texts.text(2) == "a");
  BOOST_TEST((copy == Rows{"a"}));
  BOOST_TEST(elements.item<std::uint8_t>() == 'a');
  BOOST_TEST((evaluation.finish().rows["x"] == Rows{"a"}));
}

BOOST_AUTO_TEST_CASE(a_task_keeps_the_rows_that_it_has_yet_to_send) {
  const std::string text(1000, 'a');
  const auto program = [&](const Group& group) -> Task<Gathered> {
    Task<Gathered> gathering = group.async_gather(Rows(text));
    co_return co_await gathering;
  };
  for (const Gathered& all : sim::run(2, program).results())
    BOOST_TEST((all.rows == Rows{text, text}));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace rankwise::test
