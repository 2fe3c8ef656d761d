#!/bin/sh
# Runs the tests of the packages in PKG, for `make test`. Its arguments go to go test.
#
# The race detector makes code five to ten times slower. So with RACE=1, it is left out
# where it would cost the most and find the least:
#
#   - A package that asks testing.Short runs twice: with the detector and -short, and
#     then without either. In tests/, TEST_RAN_SHORT lets it skip what has run already.
#   - The packages in $unraced run only without it.
#
# RACE=all runs every test with the detector, and RACE=0 none.
set -eu
cd "$(dirname "$0")/.."

# The nodes of these do at volume what those of tests/cluster, compat and queues do under the detector.
unraced='tests/chaos tests/cli tests/conformance tests/console tests/deploy tests/differential tests/hazards tests/install tests/manual tests/security tests/metrics tests/observe tests/sqs tests/upgrade'

# These take longest, so they start first, and the short ones fill the cores around them.
slow='replica store/wal meta internal/mesh api tests/differential tests/cluster tests/chaos tests/conformance tests/hazards tests/cli tests/console'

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

# kind prints "clusters" or "units", for a package's directory.
kind() {
	case $1 in
	tests/*) if grep -qsw harness "$1"/*_test.go; then echo clusters; else echo units; fi ;;
	*) echo units ;;
	esac
}

# shellcheck disable=SC2086 # PKG may hold several patterns
packages=$(go list ${PKG:-./...})
module=$(go list -m)
first=$(for dir in $slow; do echo "$packages" | grep -xF "$module/$dir" || true; done)
packages=$(printf '%s\n' "$first" "$packages" | awk '!seen[$0]++')
raced_units='' raced_clusters='' plain_units='' plain_clusters=''
for package in $packages; do
	dir=${package#"$module"/}
	for pass in $(passes "$dir"); do
		case "$pass $(kind "$dir")" in
		'raced clusters') raced_clusters="$raced_clusters $package" ;;
		'plain clusters') plain_clusters="$plain_clusters $package" ;;
		'raced units') raced_units="$raced_units $package" ;;
		'plain units') plain_units="$plain_units $package" ;;
		esac
	done
done

# Clusters that only show how a protocol behaves keep their files in memory, if there is
# a gigabyte for each job. With TEST_MEMORY_DIR set and empty, they use the disk.
room=$(df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 { print $4 }')
if [ -z "${TEST_MEMORY_DIR+set}" ] && [ -w /dev/shm ] && [ "${room:-0}" -ge $((jobs << 20)) ]; then
	TEST_MEMORY_DIR=$(mktemp -d /dev/shm/flotilla-test-XXXXXX)
	export TEST_MEMORY_DIR
	trap 'rm -rf "$TEST_MEMORY_DIR"' EXIT
	trap 'exit 1' HUP INT TERM
fi

status=0

# run takes a title, CGO_ENABLED, flags and packages, and then the caller's arguments.
# Results are never cached: the cache cannot see the binary that cluster tests build.
# Vetting is left to `make lint`. The linker runs for each package, and is faster with fewer collections.
run() {
	title=$1 cgo=$2 flags=$3 list=$4
	shift 4
	[ -n "$list" ] || return 0
	echo "# $title"
	# shellcheck disable=SC2086 # flags and list are lists of words
	CGO_ENABLED=$cgo GORACE=atexit_sleep_ms=0 go test -trimpath -toolexec 'env GOGC=400' -vet=off -count=1 -timeout 30m $flags $list "$@" || status=1
}

race='-race -short'
[ "${RACE:-1}" != all ] || race=-race

# Several unit packages mostly wait for elections, so more of them run than there are cores.
run 'Units, with the race detector' 1 "$race -p $((cores + 2))" "$raced_units" "$@"
run 'Units, without the race detector' 0 "-p $((cores + 2))" "$plain_units" "$@"
run 'Clusters, with the race detector' 1 "$race -p $jobs" "$raced_clusters" "$@"
[ "${RACE:-1}" != 1 ] || export TEST_RAN_SHORT=1
# Without the detector, a test of a cluster keeps about a quarter of a core busy.
# They are drawn from three packages, since each has stretches in which only one test runs.
run 'Clusters, without the race detector' 0 "-p $((3 * jobs)) -parallel $((cores + 1))" "$plain_clusters" "$@"
exit $status
