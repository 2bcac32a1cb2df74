/* style.h: the page's style sheet, and the pens that it offers. */
#ifndef TINGE_REPORT_STYLE_H
#define TINGE_REPORT_STYLE_H

#include <stdio.h>

/* Chosen to be told apart by most of the color-blind too. */
typedef enum color { BLUE, SKY, ORANGE, RED, PURPLE, GREEN, GREY, INK, COLOR_COUNT } color;
typedef enum stroke { SOLID, DASHED, DOTTED, BOLD, STROKE_COUNT } stroke;

/* Pointing at what one pen drew fades what the others did in the same figure. */
typedef struct pen {
    color color;
    stroke stroke;
} pen;

/* The attribute that gives an element the pen, with a space before it. */
void style_attribute(FILE *out, pen p);

void style_write(FILE *out);
void style_write_for_picture(FILE *out);

#endif
