#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

const char *short_text(char text[SHORT_TEXT_BYTES], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, SHORT_TEXT_BYTES, format, arguments);
    va_end(arguments);
    return text;
}
