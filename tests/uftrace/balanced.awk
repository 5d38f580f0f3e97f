# Reads `uftrace dump`. Fails unless, in each task, every exit matches the newest open entry and
# none stays open, and unless a function matching `wanted` was traced.
function bad(why) {
    print why ": " $0
    failed = 1
    exit 1
}

/\[(entry|exit )\]/ {
    task = $2
    name = $0
    sub(/^[^]]*\] /, "", name)
    sub(/\([0-9a-f]+\) depth:.*/, "", name)
    depth = $NF
    if (name ~ wanted)
        seen = 1
    if (/\[entry\]/) {
        if (depth != open[task] + 0)
            bad("an entry at the wrong depth")
        names[task, open[task]++] = name
        next
    }
    if (!(task in open) && name == "fork") { # the child starts with its parent's entries
        for (open[task] = 0; open[task] <= depth; open[task]++)
            names[task, open[task]] = "inherited"
    }
    if (names[task, open[task] - 1] ~ /longjmp/ && name ~ /setjmp/) {
        open[task] = depth
        next
    }
    if (depth != --open[task] || (names[task, depth] != name && names[task, depth] != "inherited"))
        bad("an exit without its entry")
}

END {
    if (failed)
        exit 1
    for (task in open)
        if (open[task])
            bad("task " task " never leaves " names[task, open[task] - 1])
    if (!seen)
        bad("no call of " wanted " was traced")
}
