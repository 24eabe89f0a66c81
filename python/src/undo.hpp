#pragma once

#include <functional>

#include "turns.hpp"

namespace rankwise::python {

/// Takes back a sync or a finish whose result did not reach the caller. A signal that comes while
/// the core computes is raised only after the core has returned, and has let go of the records.
class Undo {
 public:
  Undo() = default;
  Undo(const Undo&) = delete;
  Undo& operator=(const Undo&) = delete;
  ~Undo();

  /// For the core to fill in. The object that has these turns must outlive any call of run().
  std::function<void()>& step_for(Turns& turns) {
    turns_ = &turns;
    return step_;
  }
  /// Does nothing unless the call has succeeded.
  void run();

 private:
  Turns* turns_ = nullptr;
  std::function<void()> step_;
};

}  // namespace rankwise::python
