# Reads the public headers, and the statuses' messages from lib/base/status.c, for pages.awk.
#
# A header is paragraphs with blank lines between them. One that declares a PCSLOT_API function is
# that function's, with the comment at its start. The others belong to the header's own page.

function squeeze(text) {
    gsub(/[ \t\n]+/, " ", text)
    sub(/^ /, "", text)
    sub(/ $/, "", text)
    return text
}

# A comment's lines without the marks at their sides. Indentation beyond the first space stays.
function uncomment(text) {
    sub(/^ *\/\* ?/, "", text)
    sub(/ *\*\/\n?$/, "", text)
    gsub(/\n *\* ?/, "\n", text)
    return text
}

# "The next three give ..." is said of the functions that follow.
function note_group(text,    numbers, count, i) {
    count = split("one two three four five six seven eight nine", numbers, " ")
    for (i = 1; i <= count; i++) {
        if (match(text, "[Tt]he[ \n]next[ \n]" numbers[i] "([ \n]functions)?")) {
            group_left = i
            group_note[++groups] = substr(text, 1, RSTART - 1) "@GROUP@" substr(text, RSTART + RLENGTH)
            return 1
        }
    }
    return 0
}

function add_functions(comment, code,    count, statements, i, name, first) {
    count = split(squeeze(code), statements, ";")
    first = ++entries
    header_of[first] = header
    comment_of[first] = comment
    previous_of[first] = last_function
    for (i = 1; i < count; i++) {
        statements[i] = squeeze(statements[i])
        if (!sub(/^PCSLOT_[A-Z_]*API /, "", statements[i])) {
            types_of[first] = types_of[first] statements[i] ";\n"
            continue
        }
        match(statements[i], /[A-Za-z0-9_]+\(/)
        last_function = name = substr(statements[i], RSTART, RLENGTH - 1)
        names_of[first] = squeeze(names_of[first] " " name)
        prototypes_of[first] = prototypes_of[first] statements[i] ";\n"
        entry_named[name] = first
        if (group_left-- > 0) {
            group_of[first] = groups
            group_members[groups] = squeeze(group_members[groups] " " name)
        }
    }
}

function note_types(code,    rest) {
    for (rest = code; match(rest, /(^|\n)(typedef[^;(){]*|\} *)[ *]pcslot_[a-z0-9_]+;|\(\*pcslot_[a-z0-9_]+\)/);) {
        code = substr(rest, RSTART, RLENGTH)
        rest = substr(rest, RSTART + RLENGTH)
        match(code, /pcslot_[a-z0-9_]+[;)]$/)
        header_of_type[substr(code, RSTART, RLENGTH - 1)] = header
    }
}

function end_paragraph(    comment, code) {
    code = paragraph
    paragraph = ""
    if (code ~ /^\/\*/) {
        comment = uncomment(substr(code, 1, index(code, "*/") + 1))
        code = substr(code, index(code, "*/") + 3)
    }
    if (comment == "" && code == "")
        return
    note_types(code)
    if (!(header in intro_of))
        intro_of[header] = comment
    else if (code ~ /(^|\n)PCSLOT_[A-Z_]*API [^;]*\(/)
        add_functions(comment, code)
    else if (code != "" || !note_group(comment)) {
        part_comment[header, ++parts[header]] = comment
        part_code[header, parts[header]] = code
    }
}

# X(PCSLOT_OK, "success"), with the string perhaps in pieces.
function read_statuses(text,    name, message) {
    gsub(/\\\n/, " ", text)
    gsub(/"[ \n]+"/, "", text)
    while (match(text, /X\(PCSLOT_[A-Z_]+, *"[^"]*"/)) {
        name = message = substr(text, RSTART + 2, RLENGTH - 3)
        text = substr(text, RSTART + RLENGTH)
        sub(/,.*/, "", name)
        sub(/^[^"]*"/, "", message)
        message_of[status[++statuses] = name] = message
    }
}

FNR == 1 { end_paragraph() }

FILENAME ~ /\.c$/ {
    status_source = status_source $0 "\n"
    next
}

FNR == 1 {
    header = FILENAME
    sub(/.*\//, "", header)
    sub(/\.h$/, "", header)
    header_number[++headers] = header
    group_left = 0
}

/^#(ifndef|define) PCSLOT_([A-Z]+_)?H$|^#include |^PCSLOT_(BEGIN|END)_DECLS$/ { next }
/^#endif/ && !conditionals { next }
/^#if/ { conditionals++ }
/^#endif/ { conditionals-- }
# A blank line inside braces does not end the paragraph.
/^$/ && !braces { end_paragraph(); next }
/^(typedef|struct|enum).*\{$/ { braces = 1 }
/^\}/ { braces = 0 }
{ paragraph = paragraph $0 "\n" }

END {
    end_paragraph()
    read_statuses(status_source)
}
