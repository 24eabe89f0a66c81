// The core, and the MPI backend.
#pragma once

#include <mpi.h>

#include "rankwise/rankwise.hpp"

namespace rankwise {

/// Collective. Makes a group of the ranks of `communicator`, which rankwise duplicates for its own
/// use.
///
/// MPI cannot cancel a collective. After a missed deadline, end the job with MPI_Abort rather than
/// MPI_Finalize, which would wait for the absent rank.
Group from_mpi(MPI_Comm communicator, const GroupOptions& options = {});

}  // namespace rankwise
