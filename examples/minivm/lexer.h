/* Cuts a source file into tokens. */
#ifndef MINIVM_LEXER_H
#define MINIVM_LEXER_H

#include "program.h"

#define MAX_TOKEN_LENGTH 63

enum token_kind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_SYMBOL /* punctuation or a keyword */
};

struct token {
    enum token_kind kind;
    int line;
    value number;
    char text[MAX_TOKEN_LENGTH + 1];
};

struct lexer;

struct lexer *lexer_open(const char *path);
struct token lexer_next(struct lexer *lexer);
void lexer_close(struct lexer *lexer);

#endif
