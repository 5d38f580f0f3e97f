#!/usr/bin/env bash
# The real perf names minivm's functions as they move, with their lines and their callers, from a
# jitdump and from a map, and when it comes late.
# shellcheck source=events/common.sh
. "$(dirname "$0")/common.sh"
only_natively 'perf would see the emulator'
need perf
record=(perf record -q -k mono -e cpu-clock:u -B -N --no-bpf-event)
"${record[@]}" -o probe.data true 2>err || skip "perf cannot record here: $(<err)"

PCSLOT_EVENTS=jitdump "${record[@]}" -F 2000 --call-graph dwarf,2048 --user-callchains \
    -o raw.data "$minivm" "$here/moving.mini"
perf inject --jit -i raw.data -o jit.data
perf report -i jit.data --stdio --no-children -g none --sort sym >names 2>/dev/null
grep -q '\] first$' names || fail "perf report does not name first: $(<names)"
grep -q '\] second$' names || fail "perf report does not name second: $(<names)"

# Every sample in generated code has the name of what ran there at that time.
perf script -i jit.data -G -F ip,sym,dso >samples
awk '$3 ~ /perf-.*map|anon/          { print "no name:", $0; bad = 1 }
     $3 !~ /jitted-/                 { next }
     $2 == "first"                   { if (seconds) { print "too late:", $0; bad = 1 }
                                       was_first[$1]; pages[substr($1, 1, length($1) - 3)] }
     $2 == "second"                  { seconds++; if ($1 in was_first) taken++ }
     $2 !~ /^(first|second|main)$/   { print "wrong name:", $0; bad = 1 }
     END { for (page in pages) places++
           print "first ran in", places + 0, "places; second ran", taken + 0, "times in one of them"
           exit bad || places < 2 || !taken }' samples || fail "the samples have the wrong names"

perf report -i jit.data --stdio --no-children -g none --sort sym,srcline \
    --symbols first,second >lines 2>/dev/null
grep -Eq 'first +moving.mini:12' lines || fail "first has no line: $(<lines)"
grep -Eq 'second +moving.mini:7' lines || fail "second has no line: $(<lines)"

# With no frame-pointer call graph, only the unwind records lead out of generated code. `second`
# runs only after moves.
perf script -i jit.data --no-inline -F ip,sym |
    awk -v RS= '$2 == "second" { all++; if ($4 == "main" && $6 == "call_managed") whole++ }
                END { print whole + 0, "of", all + 0, "stacks are whole"; exit !(whole > all * 0.9) }' ||
    fail "perf cannot unwind generated frames"

# Without the sink there are no names.
"${record[@]}" -F 2000 -o plain.data "$minivm" "$here/moving.mini"
if perf report -i plain.data --stdio --sort sym 2>/dev/null | grep '\] first$'; then
    fail "a name without a sink"
fi

# Attaching to a process that has been running, with both kinds of file.
PCSLOT_EVENTS='jitdump,perfmap,attach' "$minivm" "$here/forever.mini" >out &
pid=$!
started+=("$pid") maps+=("/tmp/perf-$pid.map")
await grep -q 1 out
[ ! -e "jit-$pid.dump" ] || fail "a file before anyone has attached"
# The command runs once perf is recording, and ends when the process has spun for a tenth of a second.
cat >attach <<END
touch pcslot-$pid.attach
until grep -qs busy jit-$pid.dump; do sleep 0.02; done
ticks() { cut -d ' ' -f 14 /proc/$pid/stat; }
enough=\$((\$(ticks) + 10))
until [ \$(ticks) -gt \$enough ]; do sleep 0.02; done
END
"${record[@]}" -F 2000 -o late.data -p "$pid" timeout 60 bash attach
kill "$pid"
perf report -i late.data --stdio --sort dso,sym >names 2>/dev/null
grep -Eq 'JIT.* busy$' names || fail "the map does not name busy: $(<names)"
rm "/tmp/perf-$pid.map"
perf inject --jit -i late.data -o late-jit.data
perf report -i late-jit.data --stdio --sort dso,sym >names 2>/dev/null
grep -Eq 'jitted-.* busy$' names || fail "the jitdump does not name busy: $(<names)"
