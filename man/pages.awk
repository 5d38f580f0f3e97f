# Writes section 3 of the manual into `directory`: a page for each function, one for each header's
# types and constants, and pcslot(3). It runs with headers.awk and roff.awk.

function first_sentence(text) {
    text = squeeze(text)
    if (match(text, text ~ /^For / ? "[.;]( |$)" : "[.:;]( |$)"))
        text = substr(text, 1, RSTART - 1)
    gsub(/`/, "", text)
    return text ~ /^[A-Z][a-z ]/ ? tolower(substr(text, 1, 1)) substr(text, 2) : text
}

function add_once(list, name) {
    return index(" " list " ", " " name " ") ? list : list " " name
}

# Splits an entry's comment into description[] and safety[]. The safety class is the last sentence.
function split_comment(entry,    text) {
    text = comment_of[entry]
    if (match(text, /(^|\.[ \n]|\n)(Signal|Thread)-safe[^.]*\.$/)) {
        safety[entry] = substr(text, RSTART)
        sub(/^\.?[ \n]?/, "", safety[entry])
        text = substr(text, 1, length(text) - length(safety[entry]))
        sub(/[ \n]$/, "", text)
    }
    sub(/^The same/, "The same as " previous_of[entry] "()", text)
    description[entry] = text
}

# pcslot.h defines each class in a table: its name, and then indented lines.
function read_classes(text,    count, lines, i, name) {
    count = split(text, lines, "\n")
    for (i = 1; i <= count; i++) {
        if (match(lines[i], /^  [A-Z][a-z]+-safe /)) {
            name = class[++classes] = substr(lines[i], 3, RLENGTH - 3)
            meaning_of[name] = squeeze(substr(lines[i], RLENGTH))
        } else if (lines[i] ~ /^ /) {
            meaning_of[name] = meaning_of[name] " " squeeze(lines[i])
        } else if (classes) {
            after_classes = after_classes (after_classes == "" ? "" : "\n") lines[i]
        }
    }
}

function put_synopsis(name) {
    put(".SH SYNOPSIS\n.nf\n.B #include <" (name == "mcount" ? "pcslot/mcount.h" : "pcslot.h") ">\n.fi")
    linking = ".PP\nCompile and link with\n.BR \"pkg\\-config \\-\\-cflags \\-\\-libs pcslot" \
        (name == "mcount" ? "\\-mcount" : "") "\" ."
}

function put_term(term, meaning) {
    put(".TP\n.B " escape(term) "\n" mark(meaning))
}

function put_return_value(entry, text) {
    if (prototypes_of[entry] !~ /^pcslot_status / && text !~ /pcslot_status/)
        return
    put(".SH RETURN VALUE")
    put_prose("A pcslot_status: PCSLOT_OK is 0, and errors are negative. A call that fails has " \
              "changed nothing, unless that is said above. pcslot(3) lists all statuses.")
}

function put_safety(entry,    i) {
    if (safety[entry] == "")
        return
    put(".SH SAFETY")
    if (safety[entry] !~ /^[A-Za-z-]+\.$/)
        put_prose(safety[entry])
    for (i = 1; i <= classes; i++)
        if (index(safety[entry], class[i]))
            put_term(class[i], meaning_of[class[i]])
    if (safety[entry] ~ /^Thread-safe\.$/)
        put("It is not safe in a signal handler.")
}

# The pages of the types and functions that `text` names.
function references(text, own, list,    word) {
    while (match(text, /pcslot_[a-z0-9_]+/)) {
        word = substr(text, RSTART, RLENGTH)
        text = substr(text, RSTART + RLENGTH)
        if (word in entry_named && word != own)
            list = add_once(list, word)
        else if (word in header_of_type && header_of_type[word] != "base")
            list = add_once(list, "pcslot-" header_of_type[word])
    }
    return list
}

function write_function(entry, name,    names, text, members) {
    names = names_of[entry]
    gsub(/ /, ", ", names)
    text = description[entry]
    if (entry in group_of) {
        members = group_members[group_of[entry]] "()"
        gsub(/ /, "(),", members)
        if (match(members, /,[^,]*$/))
            members = substr(members, 1, RSTART - 1) " and " substr(members, RSTART + 1)
        gsub(/,/, ", ", members)
        text = text "\n\n" group_note[group_of[entry]]
        sub(/@GROUP@/, members, text)
    }
    begin_page(name, names, first_sentence(description[entry]))
    put_synopsis(header_of[entry])
    put(".PP\n.EX")
    put_code(types_of[entry] prototypes_of[entry])
    put(".EE\n" linking)
    if (description[entry] != "") {
        put(".SH DESCRIPTION")
        put_prose(text)
    }
    put_return_value(entry, text)
    put_safety(entry)
    put_references(references(prototypes_of[entry] text, name, "pcslot pcslot-" header_of[entry]))
}

function write_header(name,    i, comment, entry, count, list) {
    begin_page("pcslot-" name, "pcslot-" name, first_sentence(intro_of[name]))
    put_synopsis(name)
    put(linking "\n.SH DESCRIPTION")
    put_prose(intro_of[name])
    for (i = 1; i <= parts[name]; i++) {
        comment = part_comment[name, i]
        if (match(comment, /^---- .* ----/)) {
            if (part_code[name, i + 1] != "")
                put(".SS " escape(substr(comment, 6, RLENGTH - 10)))
            comment = substr(comment, RLENGTH + 3)
        } else {
            put(".PP")
        }
        put_prose(comment)
        if (part_code[name, i] != "") {
            put((comment == "" ? "" : ".PP\n") ".RS 2\n.EX")
            put_code(part_code[name, i])
            put(".EE\n.RE")
        }
    }
    for (entry = 1; entry <= entries; entry++) {
        if (header_of[entry] != name)
            continue
        if (!count++)
            put(".SH FUNCTIONS")
        list = names_of[entry]
        gsub(/ /, "(3), ", list)
        put(".TP\n" mark(list "(3)") "\n" mark(first_sentence(description[entry])))
    }
    put_references("pcslot")
}

function write_overview(    i, summary) {
    summary = intro_of["pcslot"]
    sub(/^libpcslot: /, "", summary)
    begin_page("pcslot", "pcslot", first_sentence(summary))
    put_synopsis("pcslot")
    put(linking "\n.SH DESCRIPTION")
    put("Each function has a page. These pages have each topic's rules, types and constants:")
    for (i = 1; i <= headers; i++)
        if (header_number[i] != "pcslot")
            put(".TP\n.BR " escape("pcslot-" header_number[i]) " (3)\n" \
                mark(first_sentence(intro_of[header_number[i]])))
    put(".PP")
    put_prose(after_classes)
    put(".SH SAFETY\nEach function is in one of these classes:")
    for (i = 1; i <= classes; i++)
        put_term(class[i], meaning_of[class[i]])
    put(".SH STATUSES")
    for (i = 1; i <= statuses; i++)
        put_term(status[i], message_of[status[i]])
    put(".SH SEE ALSO\n.BR pcslot (1)")
}

END {
    read_classes(intro_of["pcslot"])
    for (entry = 1; entry <= entries; entry++)
        split_comment(entry)
    for (name in entry_named)
        write_function(entry_named[name], name)
    for (number = 1; number <= headers; number++)
        if (header_number[number] != "pcslot")
            write_header(header_number[number])
    write_overview()
}
