#pragma once

#include <cstddef>
#include <vector>

#include "rankwise/base/wire.hpp"

namespace rankwise::detail {

/// Bytes to send, of which the long stretches stay where they are until a frame takes them.
class Rope {
 public:
  /// For what is short, or has no lasting place of its own.
  Writer& copied() { return copied_; }
  /// Adds bytes that outlive the rope.
  void borrow(ByteSpan bytes);

  std::size_t size() const { return copied_.bytes().size() + borrowed_; }
  /// Appends `size` of its bytes, from `offset` on.
  void copy_to(Bytes& out, std::size_t offset, std::size_t size) const;

 private:
  struct Loan {
    ByteSpan bytes;
    std::size_t end;            // In the rope.
    std::size_t copied_before;  // Where it interrupts the copied bytes.
  };

  Writer copied_;
  std::vector<Loan> loans_;
  std::size_t borrowed_ = 0;
};

}  // namespace rankwise::detail
