#include "rankwise/evaluation/messages.hpp"

namespace rankwise::detail {
namespace {

template <class T>
concept Message = requires(T message) { T::members(message); };

struct Encoder {
  Writer& out;

  void put(bool value) { out.flag(value); }
  void put(std::uint64_t value) { out.varint(value); }
  void put(std::int64_t value) { out.integer(value); }
  void put(Operation value) { out.byte(static_cast<std::uint8_t>(value)); }
  void put(const std::string& value) { out.text(value); }
  void put(ByteSpan value) { out.blob(value); }
  void put(const Term& value) { write_term(out, value); }
  void put(const RowsSummary& summary) { summary.write(out); }
  void put(const TaskKeys& keys) { keys.write(out); }
  template <class T>
  void put(const std::vector<T>& items) {
    out.varint(items.size());
    for (const T& item : items) put(item);
  }
  template <class T>
  void put(const ByField<T>& items) {
    out.varint(items.size());
    for (const auto& [name, item] : items) {
      out.text(name);
      put(item);
    }
  }
  template <class Key, class T>
  void put(const std::map<Key, T>& items) {
    out.varint(items.size());
    for (const auto& [key, item] : items) {
      put(key);
      put(item);
    }
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <Message T>
  void put(const T& message) {
    std::apply([this](const auto&... members) { (this->put(members), ...); }, T::members(message));
  }
};

struct Decoder {
  Reader& in;

  void get(bool& value) { value = in.flag(); }
  void get(std::uint64_t& value) { value = in.varint(); }
  void get(std::int64_t& value) { value = in.integer(); }
  void get(Operation& value) { value = static_cast<Operation>(in.byte()); }
  void get(std::string& value) { value = text_of(in.blob()); }
  void get(ByteSpan& value) { value = in.blob(); }
  void get(Term& value) { value = read_term(in); }
  void get(RowsSummary& summary) { summary = RowsSummary::read(in); }
  void get(TaskKeys& keys) { keys = TaskKeys::read(in); }
  template <class T>
  void get(std::vector<T>& items) {
    for (std::size_t left = in.list_length(); left > 0; --left) get(items.emplace_back());
  }
  template <class T>
  void get(ByField<T>& items) {
    std::string_view name;
    for (std::size_t left = in.list_length(); left > 0; --left) {
      name = in.name_after(name);
      get(items[std::string(name)]);
    }
  }
  template <class Key, class T>
  void get(std::map<Key, T>& items) {
    for (std::size_t left = in.list_length(); left > 0; --left) {
      Key key{};
      get(key);
      get(items[key]);
    }
  }
  template <class T>
  void get(std::optional<T>& value) {
    if (in.flag()) get(value.emplace());
  }
  template <Message T>
  void get(T& message) {
    std::apply([this](auto&... members) { (this->get(members), ...); }, T::members(message));
  }
};

}  // namespace

void encode(Writer& out, const SurvivorMessage& message) { Encoder{out}.put(message); }
void encode(Writer& out, const IdsMessage& message) { Encoder{out}.put(message); }
void encode(Writer& out, const ValuesMessage& message) { Encoder{out}.put(message); }
void decode(Reader& in, SurvivorMessage& message) { Decoder{in}.get(message); }
void decode(Reader& in, IdsMessage& message) { Decoder{in}.get(message); }
void decode(Reader& in, ValuesMessage& message) { Decoder{in}.get(message); }

}  // namespace rankwise::detail
