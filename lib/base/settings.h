/* Reads settings as people type them: in any case, and with any spaces, commas or quotes. Nothing
 * here depends on the host's locale. */
#ifndef PCS_SETTINGS_H
#define PCS_SETTINGS_H

#include "internal.h"

#pragma GCC visibility push(hidden)

/* A part of a setting. It has no NUL at its end. */
struct pcs_word {
    const char *text;
    size_t length;
};

/* Takes the next word off `*rest`. False at the end. */
bool pcs_word_next(const char **rest, struct pcs_word *word);
/* Whether it is `lower`, which is in lower case. */
bool pcs_word_is(struct pcs_word word, const char *lower);
/* Whether it is off, no, false or 0. */
bool pcs_word_is_off(struct pcs_word word);
/* All of `text` but the spaces and quotes around it. */
struct pcs_word pcs_word_trimmed(const char *text);

/* A word for a message: cut if it is long, and with \xNN for what a terminal might not show. */
struct pcs_quote {
    char text[80];
};

struct pcs_quote pcs_word_quote(struct pcs_word word);

/* Whether a variable of the environment is set to off. A value that is neither on nor off is named
 * on standard error, and counts as on. A privileged program has no variables. Locks. */
bool pcs_setting_is_off(const char *name);

#pragma GCC visibility pop

#endif
