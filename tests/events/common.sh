# shellcheck shell=bash
# Shared by the tests of code events.
# shellcheck source=lib.sh
. "$(dirname "$0")/../lib.sh"

# shellcheck disable=SC2034 # for the scripts that source this
here=$srcdir/tests/events minivm=$builddir/examples/minivm/minivm
unset PCSLOT_EVENTS
# perf keeps a cache under $HOME.
export HOME=$work PCSLOT_EVENTS_DIR=$work

# Background processes to end, and perf maps to delete: perf reads those from /tmp only.
started=() maps=()
clean_up() {
    [ ${#started[@]} = 0 ] || kill "${started[@]}" 2>/dev/null || true
    wait
    rm -rf "$work" "${maps[@]}"
}
trap clean_up EXIT

# await COMMAND...: until it succeeds. The limit is only there to end a test that has failed.
await() {
    local deadline=$((SECONDS + 60))
    until "$@" 2>/dev/null; do
        [ $SECONDS -lt $deadline ] || fail "waited in vain for: $*"
        sleep 0.02
    done
}
