# Draws the ratios of walks and hooks that have a target, as SVG, on a logarithmic scale.

function x(ratio) {
    ratio = ratio < LEAST ? LEAST : ratio > MOST ? MOST : ratio
    return LEFT + log(ratio / LEAST) / log(MOST / LEAST) * SPAN
}

function label(at, y, anchor, content) {
    gsub(/&/, "\\&amp;", content)
    gsub(/</, "\\&lt;", content)
    printf "<text x=\"%d\" y=\"%d\" text-anchor=\"%s\">%s</text>\n", at, y, anchor, content
}

function box(left, top, wide, high, colour) {
    printf "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n",
        left, top, wide, high, colour
}

function bar(r, y,    end, start) {
    start = x(1)
    end = x(cell[r, 4] + 0)
    label(LEFT - 10, y + 15, "end", cell[r, 1])
    box(end < start ? end : start, y + 4, end < start ? start - end : end - start, 14,
        cell[r, 6] == "met" ? MET : MISSED)
    box(x(cell[r, 5] + 0) - 1, y + 1, 2, 20, "#111")
    label(LEFT + SPAN + 55, y + 15, "end", figure(cell[r, 4]) "×")
}

END {
    if (failed)
        exit 1
    LEAST = 0.03; MOST = 300; LEFT = 410; SPAN = 420; TOP = 40; PITCH = 22
    MET = "#2b7bba"; MISSED = "#e08214"
    for (r = 1; r <= rows; r++)
        if (script_of[table_of[r]] ~ /^(walk|hook)$/ && cell[r, 4] ~ /x$/ && cell[r, 5] != "-")
            drawn[++bars] = r
    bottom = TOP + bars * PITCH
    printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\"", LEFT + SPAN + 70, bottom + 52
    print " font-family=\"sans-serif\" font-size=\"12\" fill=\"#111\">"
    print "<title>The speed of libpcslot as a multiple of its peer's</title>"
    box(0, 0, LEFT + SPAN + 70, bottom + 52, "#fff")
    box(LEFT, 13, 14, 14, MET); label(LEFT + 20, 24, "start", "target met")
    box(LEFT + 110, 13, 14, 14, MISSED); label(LEFT + 130, 24, "start", "target missed")
    box(LEFT + 240, 10, 2, 20, "#111"); label(LEFT + 250, 24, "start", "target")
    ticks = split("0.1 0.3 1 3 10 30 100", tick, " ")
    for (i = 1; i <= ticks; i++) {
        box(x(tick[i] + 0) - 0.5, TOP, 1, bottom - TOP + 4, tick[i] == 1 ? "#777" : "#ddd")
        label(x(tick[i] + 0), bottom + 18, "middle", tick[i] "×")
    }
    label(LEFT + SPAN / 2, bottom + 40, "middle", "speed as a multiple of the peer's")
    for (i = 1; i <= bars; i++)
        bar(drawn[i], TOP + (i - 1) * PITCH)
    print "</svg>"
}
