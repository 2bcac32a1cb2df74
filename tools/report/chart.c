#include "report/chart.h"

#include <math.h>

/* Paths are drawn in a square of this side, which is stretched over the plot. */
#define SIDE 10000
#define LANE_PIXELS 18
#define X_AXIS_PIXELS 42

/* A picture's width, and the room around its plot. */
#define PICTURE_PIXELS 760
#define LEFT_PIXELS 66
#define TOP_PIXELS 46
#define LEGEND_PIXELS 170

void figure_open(FILE *out)
{
    fputs("<figure><div>\n", out);
}

void figure_turn_to_tables(FILE *out)
{
    fputs("</div><div>\n", out);
}

void figure_close(FILE *out)
{
    fputs("</div></figure>\n", out);
}

static double x_percent(const chart *c, double x)
{
    return 100 * axis_place(&c->x, x);
}

static double y_pixels(const chart *c, double y)
{
    return c->height * (1 - axis_place(&c->y, y));
}

static int lane_top(const chart *c, int lane)
{
    return c->height + (c->lanes ? 8 : 0) + lane * LANE_PIXELS;
}

static void draw_axes(const chart *c)
{
    int bottom = lane_top(c, c->lanes);

    for (size_t i = 0; i < c->y.tick_count; i++) {
        double y = y_pixels(c, c->y.ticks[i].value);

        fprintf(c->out,
                "<line class=\"grid\" x2=\"100%%\" y1=\"%.1f\" y2=\"%.1f\"/>"
                "<text x=\"-7\" y=\"%.1f\" text-anchor=\"end\">%s</text>\n",
                y, y, y + 4, c->y.ticks[i].label.text);
    }
    for (size_t i = 0; i < c->x.tick_count; i++) {
        double x = x_percent(c, c->x.ticks[i].value);

        fprintf(c->out,
                "<line class=\"grid\" x1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"%d\"/>"
                "<text x=\"%.2f%%\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
                x, x, bottom + 4, x, bottom + 18, c->x.ticks[i].label.text);
    }
    fprintf(c->out, "<text x=\"50%%\" y=\"%d\" text-anchor=\"middle\">%s</text>\n", bottom + 35,
            c->x.title);
}

void chart_open(const chart *c)
{
    fprintf(c->out,
            "<div class=\"chart\"><b>%s%s</b><svg height=\"%d\" role=\"img\" "
            "aria-label=\"%s against %s\">\n",
            c->y.title, c->y.logarithmic ? " (logarithmic)" : "",
            lane_top(c, c->lanes) + X_AXIS_PIXELS, c->y.title, c->x.title);
    draw_axes(c);
}

void chart_close(const chart *c)
{
    fputs("</svg></div>\n", c->out);
}

/* It has its own background, since a site's theme need not be the one that an image is told of. */
void picture_open(const chart *c, const char *title)
{
    int height = TOP_PIXELS + c->height + X_AXIS_PIXELS + 4;

    fprintf(c->out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" width=\"%d\" "
            "height=\"%d\" role=\"img\">",
            PICTURE_PIXELS, height, PICTURE_PIXELS, height);
    html_element(c->out, "title", title);
    style_write_for_picture(c->out);
    fprintf(c->out,
            "<rect class=\"back\" x=\".5\" y=\".5\" width=\"%d\" height=\"%d\" rx=\"6\"/>"
            "<text class=\"title\" x=\"14\" y=\"24\">",
            PICTURE_PIXELS - 1, height - 1);
    html_text(c->out, title);
    fprintf(c->out,
            "</text>\n<svg x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" overflow=\"visible\">\n",
            LEFT_PIXELS, TOP_PIXELS, PICTURE_PIXELS - LEFT_PIXELS - LEGEND_PIXELS, c->height);
    draw_axes(c);
}

void picture_key(const chart *c, int row, pen p, const char *name)
{
    fprintf(c->out, "<g transform=\"translate(%d %d)\"",
            PICTURE_PIXELS - LEFT_PIXELS - LEGEND_PIXELS + 20, 6 + row * LANE_PIXELS);
    style_attribute(c->out, p);
    fputs("><line class=\"key\" x2=\"26\"/><text x=\"32\" y=\"4\">", c->out);
    html_text(c->out, name);
    fputs("</text></g>\n", c->out);
}

void picture_close(const chart *c)
{
    fputs("</svg></svg>\n", c->out);
}

static void open_pen(const chart *c, pen p, const char *name)
{
    fputs("<g", c->out);
    style_attribute(c->out, p);
    fputc('>', c->out);
    if (name)
        html_element(c->out, "title", name);
}

static void open_path(const chart *c, const char *class_name, int top, int height)
{
    fprintf(c->out,
            "<svg y=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\" "
            "overflow=\"visible\"><path class=\"%s\" d=\"",
            top, height, SIDE, SIDE, class_name);
}

static void close_path(const chart *c)
{
    fputs("\"/></svg></g>\n", c->out);
}

static void step_to(const chart *c, char command, point to)
{
    fprintf(c->out, "%c%.0f %.0f", command, SIDE * axis_place(&c->x, to.x),
            SIDE * (1 - axis_place(&c->y, to.y)));
}

void chart_line(const chart *c, pen p, const char *name, const point *points, size_t count)
{
    open_pen(c, p, name);
    open_path(c, "line", 0, c->height);
    for (size_t i = 0; i < count; i++) {
        if (!isnan(points[i].y))
            step_to(c, i == 0 || isnan(points[i - 1].y) ? 'M' : 'L', points[i]);
    }
    close_path(c);
}

void chart_area(const chart *c, pen p, const point *points, size_t count)
{
    if (count == 0)
        return;
    open_pen(c, p, NULL);
    open_path(c, "area", 0, c->height);
    step_to(c, 'M', (point){ points[0].x, 0 });
    for (size_t i = 0; i < count; i++)
        step_to(c, 'L', points[i]);
    step_to(c, 'L', (point){ points[count - 1].x, 0 });
    close_path(c);
}

void chart_spots(const chart *c, pen p, const point *points, size_t count)
{
    open_pen(c, p, NULL);
    open_path(c, "spot", 0, c->height);
    for (size_t i = 0; i < count; i++) {
        step_to(c, 'M', points[i]);
        fputs("h.1", c->out);
    }
    close_path(c);
}

void chart_dot(const chart *c, pen p, point at, const char *name, const char *value)
{
    if (isnan(at.y))
        return;
    open_pen(c, p, NULL);
    fputs("<title>", c->out);
    html_text(c->out, name);
    fputs(": ", c->out);
    html_text(c->out, value);
    fprintf(c->out, "</title><circle cx=\"%.2f%%\" cy=\"%.1f\" r=\"3\"/></g>\n", x_percent(c, at.x),
            y_pixels(c, at.y));
}

void chart_lane(const chart *c, int lane, pen p, const char *name, const interval *spans,
                size_t count)
{
    int top = lane_top(c, lane);

    fprintf(c->out, "<text x=\"-7\" y=\"%d\" text-anchor=\"end\">%s</text>", top + 11, name);
    open_pen(c, p, NULL);
    open_path(c, "block", top, LANE_PIXELS - 4);
    for (size_t i = 0; i < count; i++) {
        double left = SIDE * axis_place(&c->x, spans[i].start);
        double width = fmax(SIDE * axis_place(&c->x, spans[i].end) - left, SIDE / 1000.0);

        fprintf(c->out, "M%.0f 0h%.0fV%dh-%.0fz", left, width, SIDE, width);
    }
    close_path(c);
}

static void add_key(FILE *out, const char *name)
{
    fputs("<svg class=\"swatch\" aria-hidden=\"true\"><line class=\"key\" x2=\"26\" y1=\"5\" "
          "y2=\"5\"/></svg>",
          out);
    html_text(out, name);
}

void legend_open(FILE *out)
{
    fputs("<div class=\"legend\">", out);
}

void legend_add(FILE *out, pen p, const char *name)
{
    fputs("<span", out);
    style_attribute(out, p);
    fputc('>', out);
    add_key(out, name);
    fputs("</span>\n", out);
}

void legend_close(FILE *out)
{
    fputs("</div>\n", out);
}

void legend_row(FILE *out, pen p, const char *name)
{
    fputs("\n<tr", out);
    style_attribute(out, p);
    fputs("><th>", out);
    add_key(out, name);
    fputs("</th>", out);
}
