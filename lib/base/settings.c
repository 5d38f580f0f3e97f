/* Splits settings into words, and reads the ones that are switches. */
#include "base/settings.h"

#include "os/files.h"

#include <stdio.h>

/* Quotes reach a program from cmd.exe and from files of variables. */
#define PADDING " \t\n\v\f\r\"'"
#define SEPARATORS PADDING ",;"

static const char *const ons[] = {"on", "yes", "true", "1", NULL};
static const char *const offs[] = {"off", "no", "false", "0", NULL};

bool pcs_word_next(const char **rest, struct pcs_word *word)
{
    word->text = *rest + strspn(*rest, SEPARATORS);
    word->length = strcspn(word->text, SEPARATORS);
    *rest = word->text + word->length;
    return word->length != 0;
}

bool pcs_word_is(struct pcs_word word, const char *lower)
{
    if (strlen(lower) != word.length)
        return false;
    for (size_t i = 0; i < word.length; i++) {
        char c = word.text[i];
        if ((c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != lower[i])
            return false;
    }
    return true;
}

static bool is_among(struct pcs_word word, const char *const *list)
{
    while (*list && !pcs_word_is(word, *list))
        list++;
    return *list != NULL;
}

bool pcs_word_is_off(struct pcs_word word)
{
    return is_among(word, offs);
}

struct pcs_word pcs_word_trimmed(const char *text)
{
    text += strspn(text, PADDING);
    size_t length = strlen(text);
    while (length && strchr(PADDING, text[length - 1]))
        length--;
    return (struct pcs_word){text, length};
}

struct pcs_quote pcs_word_quote(struct pcs_word word)
{
    struct pcs_quote quote = {""};
    size_t used = 0;
    size_t i = 0;
    for (; i < word.length && used + sizeof "\\xNN..." <= sizeof quote.text; i++) {
        unsigned char c = (unsigned char)word.text[i];
        used += (size_t)snprintf(quote.text + used, sizeof quote.text - used,
                                 c >= ' ' && c <= '~' ? "%c" : "\\x%02x", c);
    }
    if (i < word.length)
        memcpy(quote.text + used, "...", sizeof "...");
    return quote;
}

bool pcs_setting_is_off(const char *name)
{
    const char *value = pcs_os_variable(name);
    struct pcs_word word = pcs_word_trimmed(value ? value : "");
    if (pcs_word_is_off(word))
        return true;
    if (word.length && !is_among(word, ons)) {
        char message[256];
        snprintf(message, sizeof message, "%s is ignored: unknown value '%s'; use on or off", name,
                 pcs_word_quote(word).text);
        pcs_os_complain(message);
    }
    return false;
}
