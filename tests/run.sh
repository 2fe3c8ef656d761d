#!/bin/sh
# Runs the tests of the packages in PKG, for `make test`. Its arguments go to go test.
#
# The race detector makes code five to ten times slower. So with RACE=1, it is left out
# where it would cost the most and find the least:
#
#   - A package that asks testing.Short runs twice: with the detector and -short, and
#     then whole, without it.
#   - The packages in $unraced run only without it.
#
# RACE=all runs every test with the detector, and RACE=0 none.
set -eu
cd "$(dirname "$0")/.."

# The nodes of these do at volume what those of tests/cluster, compat and queues do under the detector.
unraced='tests/chaos tests/cli tests/conformance tests/differential tests/hazards tests/install tests/security tests/metrics tests/sqs tests/upgrade'

cores=$(getconf _NPROCESSORS_ONLN 2>/dev/null || echo 1)
# Cluster tests start several processes each, and miss their deadlines when starved.
# So under the detector, one package of them runs for every four cores.
jobs=${TEST_JOBS:-$(((cores + 3) / 4))}

# passes prints "raced", "plain" or both, for a package's directory.
passes() {
	case "${RACE:-1}: $unraced " in
	all:*) echo raced ;;
	0:* | *" $1 "*) echo plain ;;
	*) if grep -qsF 'testing.Short()' "$1"/*_test.go; then echo raced plain; else echo raced; fi ;;
	esac
}

# shellcheck disable=SC2086 # PKG may hold several patterns
packages=$(go list ${PKG:-./...})
module=$(go list -m)
raced_units='' raced_clusters='' plain_units='' plain_clusters=''
for package in $packages; do
	dir=${package#"$module"/}
	for pass in $(passes "$dir"); do
		case "$pass $dir" in
		'raced tests/'*) raced_clusters="$raced_clusters $package" ;;
		'plain tests/'*) plain_clusters="$plain_clusters $package" ;;
		raced*) raced_units="$raced_units $package" ;;
		plain*) plain_units="$plain_units $package" ;;
		esac
	done
done

status=0

# run takes a title, CGO_ENABLED, flags and packages, and then the caller's arguments.
# Results are never cached: the cache cannot see the binary that cluster tests build.
# Vetting is left to `make lint`.
run() {
	title=$1 cgo=$2 flags=$3 list=$4
	shift 4
	[ -n "$list" ] || return 0
	echo "# $title"
	# shellcheck disable=SC2086 # flags and list are lists of words
	CGO_ENABLED=$cgo GORACE=atexit_sleep_ms=0 go test -trimpath -vet=off -count=1 -timeout 30m $flags $list "$@" || status=1
}

race='-race -short'
[ "${RACE:-1}" != all ] || race=-race

# Several unit packages mostly wait for elections, so more of them run than there are cores.
run 'Units, with the race detector' 1 "$race -p $((cores + 2))" "$raced_units" "$@"
run 'Units, without the race detector' 0 "-p $((cores + 2))" "$plain_units" "$@"
run 'Clusters, with the race detector' 1 "$race -p $jobs" "$raced_clusters" "$@"
# Without the detector, a test of a cluster keeps about a quarter of a core busy.
run 'Clusters, without the race detector' 0 "-p $((2 * jobs)) -parallel $((2 * cores))" "$plain_clusters" "$@"
exit $status
