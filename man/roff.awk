# Writes prose and C as roff, to the file `page`.

function put(line) {
    print line >page
}

function escape(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\-", text)
    return text ~ /^[.']/ ? "\\&" text : text
}

function begin_page(name, names, summary) {
    if (page)
        close(page)
    page = directory "/" name ".3"
    put(".\\\" Generated from the headers of libpcslot.")
    put(".TH " escape(toupper(name)) " 3 \"\" \"libpcslot " version "\" \"Library Functions Manual\"")
    put(".ad l\n.nr HY 0\n.nh\n.SH NAME")
    put(escape(names) " \\- " escape(summary))
}

# Names of the library in bold, and `arguments` in italics.
function mark(text) {
    text = escape(text)
    gsub(/(pcslot|PCSLOT)_[A-Za-z0-9_]*/, "\\fB&\\fR", text)
    while (sub(/`/, "\\fI", text))
        sub(/`/, "\\fR", text)
    return text
}

# Indented lines keep their shape.
function put_prose(text,    count, lines, i, literal) {
    count = split(text, lines, "\n")
    for (i = 1; i <= count; i++) {
        if (lines[i] == "")
            continue
        if (literal && lines[i] !~ /^ /)
            put(".EE")
        if (i > 1 && (lines[i - 1] == "" || literal + 0 != (lines[i] ~ /^ /)))
            put(".PP")
        if (!literal && lines[i] ~ /^ /)
            put(".EX")
        literal = lines[i] ~ /^ /
        put(literal ? escape(lines[i]) : mark(lines[i]))
    }
    if (literal)
        put(".EE")
}

# Breaks `text` where `gap` ends, to fit a terminal of 80 columns.
function put_wrapped(text, gap, first, others,    count, words, i, line) {
    count = split(text, words, gap)
    line = first words[1]
    for (i = 2; i <= count; i++) {
        if (length(line gap words[i]) <= 70) {
            line = line gap words[i]
        } else {
            put(escape(line (gap == " " ? "" : ",")))
            line = others words[i]
        }
    }
    put(escape(line))
}

function put_comment(text, indent) {
    put_wrapped("/* " squeeze(uncomment(text)) " */", " ", indent, indent " * ")
}

# Comments are wrapped anew, and one that makes its line too long goes above it.
function put_code(code,    count, lines, i, line, indent, start) {
    count = split(code, lines, "\n")
    for (i = 1; i < count; i++) {
        line = lines[i]
        match(line, /^ */)
        indent = substr(line, 1, RLENGTH)
        while (line ~ /^ *\/\*/ && line !~ /\*\/$/ && i < count)
            line = line "\n" lines[++i]
        while (line ~ /\(.*,$/ && i < count)
            line = line " " squeeze(lines[++i])
        start = index(line, "/*")
        if (start && (start == length(indent) + 1 || length(line) > 72)) {
            put_comment(substr(line, start), indent)
            line = substr(line, 1, start - 1)
            sub(/ +$/, "", line)
            if (line == "")
                continue
        }
        if (length(line) > 72)
            put_wrapped(squeeze(line), ", ", indent, indent "        ")
        else
            put(escape(line))
    }
}

function put_references(names,    count, list, i) {
    count = split(names, list, " ")
    put(".SH SEE ALSO")
    for (i = 1; i <= count; i++)
        put(".BR " escape(list[i]) " (3)" (i < count ? "," : ""))
}
