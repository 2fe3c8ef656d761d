#!/bin/sh
# Runs every fuzz target in the module, one after another, and lists those that fail.
#
#   tests/fuzz.sh [duration [packages...]]
#
# The duration is for each target, as go test's -fuzztime takes it. go test keeps a
# failing input in the package's testdata/fuzz, where it becomes a regression test.
#
# Go 1.26 can fail a target with "context deadline exceeded", and no input, as its time
# runs out (https://go.dev/issue/75804). A count, such as 100000x, sets no deadline.
set -eu
cd "$(dirname "$0")/.."

duration=${1:-10s}
[ $# -eq 0 ] || shift
[ $# -gt 0 ] || set -- ./...

packages=$(go list -f '{{.Dir}}' "$@")
count=0 failed=
IFS='
'
for dir in $packages; do
	for target in $(find "$dir" -maxdepth 1 -name '*_test.go' -exec sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' {} +); do
		name="${dir#"$PWD"/} $target"
		count=$((count + 1))
		echo "=== $name"
		# Minimizing an input that is merely new would take up to a minute.
		go test "$dir" -run '^$' -fuzz "^$target\$" -fuzztime "$duration" -fuzzminimizetime 100x || failed="$failed
  $name"
	done
done

if [ -n "$failed" ]; then
	echo "Of $count fuzz targets, these failed:$failed" >&2
	exit 1
fi
if [ "$count" -eq 0 ]; then
	echo "There is no fuzz target in $*" >&2
	exit 1
fi
echo "All $count fuzz targets passed, with $duration each."
