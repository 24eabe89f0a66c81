#!/usr/bin/env bash
# Runs a command as one of torchrun's ranks, on a GPU that it may have to share.
set -euo pipefail

# NCCL and the trainers refuse two ranks on one GPU, unless they seem to be on different hosts.
if ((RANKWISE_GPUS < WORLD_SIZE)); then
  export NCCL_HOSTID=rank-$RANK GROUP_RANK=$RANK LOCAL_RANK=0 LOCAL_WORLD_SIZE=1
fi
exec "$@"
