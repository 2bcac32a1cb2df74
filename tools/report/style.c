#include "report/style.h"

static const struct {
    const char *light, *dark;
} colors[COLOR_COUNT] = {
    [BLUE] = { "#0b62c9", "#58a6ff" },   [SKY] = { "#2fb0d6", "#9be3f5" },
    [ORANGE] = { "#d99100", "#f0b43c" }, [RED] = { "#cf3a12", "#ff7056" },
    [PURPLE] = { "#b04fa8", "#dd8fe0" }, [GREEN] = { "#00906a", "#35c99a" },
    [GREY] = { "#858c95", "#8d96a0" },   [INK] = { "#1f2328", "#e6edf3" },
};

static const char *const strokes[STROKE_COUNT] = {
    [SOLID] = "stroke-width:1.8",
    [DASHED] = "stroke-width:1.8;stroke-dasharray:7 4",
    [DOTTED] = "stroke-width:2;stroke-dasharray:2 3",
    [BOLD] = "stroke-width:3",
};

static const char theme_rules[] =
    ":root{color-scheme:light dark;--back:#fff;--text:#1f2328;--soft:#59636e;--rule:#dde2e7;"
    "--tile:#f3f5f8}\n"
    "@media(prefers-color-scheme:dark){:root{--back:#0d1117;--text:#e6edf3;--soft:#9da7b3;"
    "--rule:#2b323b;--tile:#171d26}}\n";

static const char page_rules[] =
    "body{background:var(--back);color:var(--text);font:15px/1.45 system-ui,sans-serif;"
    "max-width:1280px;margin:0 auto;padding:8px 16px 48px;overflow-wrap:anywhere}\n"
    "h1{font-size:26px}h2{font-size:21px;border-top:1px solid var(--rule);padding-top:24px;"
    "margin:36px 0 4px}h3{font-size:16px;margin:28px 0 4px}\n"
    "p{margin:6px 0;color:var(--soft);max-width:860px}code{color:var(--text)}\n"
    ".warning{color:var(--text);border-left:4px solid var(--c2);background:var(--tile);"
    "padding:6px 12px}\n"
    "a{color:var(--c0)}nav{display:flex;flex-wrap:wrap;gap:4px 20px;margin:12px 0}\n"
    "summary{cursor:pointer;font-weight:600;margin:12px 0 4px}\n"
    ".tiles{display:grid;grid-template-columns:repeat(auto-fit,minmax(150px,1fr));gap:8px}\n"
    ".tiles div{background:var(--tile);border-radius:6px;padding:8px 12px}\n"
    "dt{color:var(--soft);font-size:13px}dd{margin:0;font-size:20px;font-weight:600}\n"
    "figure{display:grid;grid-template-columns:minmax(0,1fr);gap:12px 32px;margin:12px 0;"
    "align-items:start}\n"
    "@media(min-width:1000px){figure{grid-template-columns:minmax(0,3fr) minmax(0,2fr)}}\n"
    ".scroll{overflow-x:auto;margin-bottom:12px}\n"
    "table{border-collapse:collapse;font-size:13px;font-variant-numeric:tabular-nums;width:100%}\n"
    "td,th{padding:4px 6px;text-align:right;border-bottom:1px solid var(--rule);"
    "white-space:nowrap}\n"
    "th{font-weight:400}th:first-child{text-align:left;position:sticky;left:0;"
    "background:var(--back)}\n"
    "thead th{color:var(--soft);white-space:normal;overflow-wrap:normal;vertical-align:bottom}\n"
    "small{display:block;color:var(--soft);font-size:11px}\n"
    "td.words{text-align:left;white-space:normal}td.bar{width:60%;min-width:90px}\n"
    ".bar div{height:12px;min-width:1px;background:var(--c)}\n";

static const char layout_rules[] =
    ".chart{padding:0 22px 0 64px}.chart>svg{display:block;width:100%;overflow:visible}\n"
    ".chart b{display:block;margin:4px 0 12px -64px;font-size:12px;color:var(--soft)}\n"
    ".swatch{width:26px;height:10px;margin-right:6px}\n"
    ".legend{display:flex;flex-wrap:wrap;gap:2px 16px;font-size:13px;margin:4px 0 0}\n"
    "@media(max-width:500px){.chart{padding:0 14px 0 54px}.chart b{margin-left:-54px}"
    "svg text{font-size:11px}table{font-size:12px}td,th{padding:4px}th .swatch{width:14px}}\n";

static const char chart_rules[] =
    "svg text{fill:var(--soft);font-size:12px}.grid{stroke:var(--rule)}\n"
    "svg path,svg .key{fill:none;stroke:var(--c);vector-effect:non-scaling-stroke;"
    "stroke-linejoin:round}\n"
    "svg .area{fill:var(--c);stroke:none;fill-opacity:.16}svg .block{fill:var(--c);stroke:none}\n"
    "svg circle{fill:var(--c)}svg "
    ".spot{stroke-width:5;stroke-linecap:round;stroke-dasharray:none}\n";

static const char picture_rules[] =
    "text{font-family:system-ui,sans-serif}.back{fill:var(--back);stroke:var(--rule)}\n"
    "svg .title{fill:var(--text);font-size:14px;font-weight:600}\n";

static int number_of(pen p)
{
    return (int)p.color * STROKE_COUNT + (int)p.stroke;
}

void style_attribute(FILE *out, pen p)
{
    fprintf(out, " class=\"pen p%d\"", number_of(p));
}

static void write_pens(FILE *out)
{
    for (color c = 0; c < COLOR_COUNT; c++) {
        fprintf(out, ":root{--c%u:%s}@media(prefers-color-scheme:dark){:root{--c%u:%s}}\n", c,
                colors[c].light, c, colors[c].dark);
        for (stroke s = 0; s < STROKE_COUNT; s++)
            fprintf(out, ".p%d{--c:var(--c%u);%s}", number_of((pen){ c, s }), c, strokes[s]);
        fputc('\n', out);
    }
}

void style_write(FILE *out)
{
    fprintf(out, "<style>\n%s%s%s%s", theme_rules, chart_rules, page_rules, layout_rules);
    write_pens(out);
    for (int number = 0; number < COLOR_COUNT * STROKE_COUNT; number++)
        fprintf(out, "figure:has(.p%d:hover) g.pen:not(.p%d){opacity:.15}\n", number, number);
    fputs("</style>\n", out);
}

void style_write_for_picture(FILE *out)
{
    fprintf(out, "<style>\n%s%s%s", theme_rules, chart_rules, picture_rules);
    write_pens(out);
    fputs("</style>\n", out);
}
