#pragma once

#include <utility>
#include <vector>

#include "rankwise/data/rows_wire.hpp"
#include "rankwise/protocol/channel.hpp"
#include "rankwise/protocol/group.hpp"

namespace rankwise::detail {

/// A gather that returns conclude(lists), for each rank's list as it lies in that rank's message.
/// A binding can then copy the rows once, to where it wants them.
auto gather_in_place(const Group& group, const Rows& rows, const CallOptions& options,
                     auto conclude) {
  Request request({Operation::gather, options.label, options.step});
  RowsAccess::write(request.payload(), rows);
  return Channel::run(channel_of(group), std::move(request), [conclude](Inbox& inbox) {
    std::vector<BorrowedRows> by_rank;
    for (Reader& in : inbox) {
      by_rank.push_back(RowsAccess::borrow(in));
      in.require_end();
    }
    return conclude(by_rank);
  });
}

}  // namespace rankwise::detail
