/* Cuts a source file into tokens. Lines end in LF or CRLF, and a UTF-8 byte-order mark is skipped.
 * Outside comments, the text is ASCII. */
#include "lexer.h"

#include "support.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct lexer {
    const char *path;
    FILE *file;
    int next; /* the first character that is in no token yet */
    int line;
    int last_token_line;
};

static int take(struct lexer *lexer)
{
    int taken = lexer->next;
    lexer->line += taken == '\n';
    lexer->next = getc(lexer->file);
    if (lexer->next == EOF && ferror(lexer->file))
        fail(EXIT_PROGRAM, "cannot read %s: %s", lexer->path, strerror(errno));
    return taken;
}

struct lexer *lexer_open(const char *path)
{
    struct lexer *lexer = allocate(1, sizeof *lexer);
    *lexer =
        (struct lexer){.path = path, .file = fopen(path, "rb"), .line = 1, .last_token_line = 1};
    if (!lexer->file)
        fail(EXIT_PROGRAM, "cannot read %s: %s", path, strerror(errno));
    take(lexer);
    if (lexer->next == 0xff || lexer->next == 0xfe)
        fail_at(path, 1, "this looks like UTF-16; save it as UTF-8");
    if (lexer->next == 0xef)
        for (const char *mark = "\xef\xbb\xbf"; *mark; mark++)
            if (take(lexer) != (unsigned char)*mark)
                fail_at(path, 1, "unexpected byte 0xef");
    return lexer;
}

void lexer_close(struct lexer *lexer)
{
    fclose(lexer->file);
    free(lexer);
}

static void skip_blanks(struct lexer *lexer)
{
    bool in_comment = false;
    while (lexer->next != EOF && (in_comment || lexer->next == '#' || isspace(lexer->next))) {
        int taken = take(lexer);
        in_comment = taken == '#' || (in_comment && taken != '\n');
    }
}

static bool is_keyword(const char *word)
{
    static const char *const keywords[] = {"else", "fn",  "global", "if",
                                           "let",  "nil", "return", "while"};
    for (size_t i = 0; i < sizeof keywords / sizeof *keywords; i++)
        if (strcmp(word, keywords[i]) == 0)
            return true;
    return false;
}

static void read_word(struct lexer *lexer, struct token *token)
{
    token->text[0] = (char)take(lexer);
    for (size_t length = 1; isalnum(lexer->next) || lexer->next == '_'; length++) {
        if (length == MAX_TOKEN_LENGTH)
            fail_at(lexer->path, token->line, "a word has over %d characters", MAX_TOKEN_LENGTH);
        token->text[length] = (char)take(lexer);
    }
    if (!isdigit((unsigned char)token->text[0])) {
        token->kind = is_keyword(token->text) ? TOKEN_SYMBOL : TOKEN_NAME;
        return;
    }
    char *end;
    errno = 0;
    token->kind = TOKEN_NUMBER;
    token->number = strtoll(token->text, &end, 10);
    if (*end || errno)
        fail_at(lexer->path, token->line, "'%s' is not a 64-bit decimal number", token->text);
}

static void read_punctuation(struct lexer *lexer, struct token *token)
{
    int first = take(lexer);
    if (!isgraph(first))
        fail_at(lexer->path, token->line, "unexpected byte 0x%02x", (unsigned)first);
    token->kind = TOKEN_SYMBOL;
    token->text[0] = (char)first;
    if (strchr("<>=!", first) && lexer->next == '=')
        token->text[1] = (char)take(lexer);
}

struct token lexer_next(struct lexer *lexer)
{
    skip_blanks(lexer);
    if (lexer->next == EOF)
        return (struct token){.kind = TOKEN_END, .line = lexer->last_token_line};
    struct token token = {.line = lexer->line};
    lexer->last_token_line = lexer->line;
    if (isalnum(lexer->next) || lexer->next == '_' || lexer->next == '$')
        read_word(lexer, &token);
    else
        read_punctuation(lexer, &token);
    return token;
}
