#!/bin/bash
# Submits or cancels allocations of workers, to suit the work that waits. Run it every minute.
#
#   scale.sh http://HOST:9470/metrics cpu [MOST] [SECONDS]
#
# `cpu` or `gpu` picks the script beside this one, whose variables must be set. There is one
# allocation for each SECONDS of work (default: 300), up to MOST (default: 16). With no work left,
# all are cancelled.
set -euo pipefail
metrics=${1:?give the address of the metrics} kind=${2:?give cpu or gpu} most=${3:-16} each=${4:-300}

wanted=$(curl --silent --show-error --fail "$metrics" |
  awk -v metric="tunefarm_waiting_work_seconds{workers=\"$kind\"}" -v each="$each" -v most="$most" '
    $1 == metric { n = int($2 / each); n += n < $2 / each; print n < most ? n : most; seen = 1 }
    $1 == "tunefarm_leader" { leads = $2 }
    END { if (!seen || !leads) { print "that is not the leader of a farm" > "/dev/stderr"; exit 1 } }')
have=$(squeue --me --noheader --name "tunefarm-$kind" --states PENDING,RUNNING | wc -l)

if ((wanted == 0)); then
  scancel --user "$(id -un)" --name "tunefarm-$kind"
fi
for ((; have < wanted; ++have)); do
  sbatch "$(dirname "$0")/$kind-workers.sbatch"
done
