#include "rankwise/base/rope.hpp"

#include <algorithm>

namespace rankwise::detail {

void Rope::borrow(ByteSpan bytes) {
  constexpr std::size_t shortest_loan = 128;
  if (bytes.size() < shortest_loan) {
    copied_.raw(bytes);
    return;
  }
  borrowed_ += bytes.size();
  loans_.push_back({bytes, size(), copied_.bytes().size()});
}

void Rope::copy_to(Bytes& out, std::size_t offset, std::size_t size) const {
  const std::size_t end = offset + size;
  // Takes what is wanted of a piece that ends at `piece_end` in the rope.
  const auto take = [&](ByteSpan piece, std::size_t piece_end) {
    if (offset >= std::min(piece_end, end)) return;
    const ByteSpan wanted = piece.last(piece_end - offset).first(std::min(piece_end, end) - offset);
    extend(out, wanted);
    offset += wanted.size();
  };
  auto loan = std::ranges::upper_bound(loans_, offset, {}, &Loan::end);
  for (; loan != loans_.end() && offset < end; ++loan) {
    take(copied_.bytes().first(loan->copied_before), loan->end - loan->bytes.size());
    take(loan->bytes, loan->end);
  }
  take(copied_.bytes(), this->size());
}

}  // namespace rankwise::detail
