"""Checks a trace against the trace event format, and prints what it holds.

Each line is a count, a name in ASCII and how the calls ended. The last says how many threads there
were. With NAME LOW HIGH, that call's duration must lie between so many microseconds.
"""
import collections
import decimal
import json
import sys


def refuse(constant):
    raise ValueError(constant + " is not JSON")


with open(sys.argv[1], encoding="utf-8") as file:
    trace = json.load(file, parse_float=decimal.Decimal, parse_constant=refuse)
assert trace["displayTimeUnit"] in ("ms", "ns")

counts = collections.Counter()
threads = collections.defaultdict(list)
for event in trace["traceEvents"]:
    assert isinstance(event["name"], str) and isinstance(event["pid"], int), event
    if event["ph"] == "M":
        assert event["name"] == "process_name" and isinstance(event["args"]["name"], str), event
        continue
    assert event["ph"] in ("X", "i") and isinstance(event["tid"], int) and event["ts"] >= 0, event
    counts[ascii(event["name"])[1:-1], event.get("args", {}).get("ended", "returned")] += 1
    if event["ph"] == "X":
        assert event["dur"] >= 0, event
        threads[event["tid"]].append((event["ts"], -event["dur"]))
        if sys.argv[2:3] == [event["name"]]:
            assert int(sys.argv[3]) <= event["dur"] <= int(sys.argv[4]), event

# Viewers drop a thread's slices unless they nest.
for slices in threads.values():
    ends = []
    for start, negated in sorted(slices):
        while ends and ends[-1] <= start:
            ends.pop()
        assert not ends or start - negated <= ends[-1], f"slices overlap at {start}"
        ends.append(start - negated)

for (name, ending), count in sorted(counts.items()):
    print(count, name, ending)
print(len(threads), "threads,", trace["otherData"]["dropped"], "dropped")
