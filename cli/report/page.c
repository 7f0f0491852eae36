#include "formats.h"

#include "base/units.h"
#include "chart/frame.h"
#include "description.h"
#include "plots.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
    "style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n";

static const char style_sheet[] =
    ":root { color-scheme: light dark; --paper: #fff; --ink: #1f2933; --faint: #52606d;\n"
    "  --rule: #dde2e8; --ground: #f4f6f8; --first: #2b6cb0; --second: #c2570c;\n"
    "  --h1: #fbe6a2; --h2: #f9c25c; --h3: #f08c3a; --h4: #d4503a; --h5: #962762; --h6: #45125e }\n"
    "@media (prefers-color-scheme: dark) { :root { --paper: #14181d; --ink: #e4e9ee;\n"
    "  --faint: #a3afbb; --rule: #323b45; --ground: #1d232a; --first: #6cb0f0; --second: #f5a05a;\n"
    "  --h1: #47286b; --h2: #862e73; --h3: #c4454f; --h4: #ea7d37; --h5: #f7bb4d; --h6: #fcf0b0 } "
    "}\n"
    "body { max-width: 54rem; margin: 0 auto; padding: 1rem; background: var(--paper);\n"
    "  color: var(--ink); font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }\n"
    "h1 { font-size: 1.5rem; line-height: 1.25; margin: .2rem 0 .4rem }\n"
    "h2 { font-size: 1.1rem; margin: 0; padding-top: 1.3rem }\n"
    "p { margin: .2rem 0 .5rem }\n"
    ".about, .region, .key, dt, th, footer { color: var(--faint) }\n"
    ".caveat, .empty { padding: .5rem .8rem; background: var(--ground) }\n"
    ".caveat { border-left: 4px solid var(--second) }\n"
    "dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1rem;\n"
    "  padding-top: 1rem; border-top: 1px solid var(--rule) }\n"
    "dd { margin: 0; white-space: pre-wrap }\n"
    "dd:first-of-type { font-family: monospace, monospace; font-size: 14px }\n"
    "details { overflow-x: auto; white-space: nowrap } summary { cursor: pointer }\n"
    "table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: .15rem .2rem; text-align: right; border-bottom: 1px solid var(--rule) }\n"
    "footer { margin-top: 3rem }\n"
    "table, footer, .key, .region { font-size: 13px }\n"
    ".first { color: var(--first) } .second { color: var(--second) }\n"
    ".heat1 { color: var(--h1) } .heat2 { color: var(--h2) } .heat3 { color: var(--h3) }\n"
    ".heat4 { color: var(--h4) } .heat5 { color: var(--h5) } .heat6 { color: var(--h6) }\n"
    ".total, .tick { color: var(--faint) } .unknown { color: #8894a055 }\n"
    ".grid { color: var(--rule) } .ground { color: var(--ground) }\n"
    ".key { margin-right: .9rem; white-space: nowrap }\n"
    "i { display: inline-block; width: 14px; height: 10px; margin-right: 5px;\n"
    "  background: currentColor }\n"
    "i.dot { width: 10px; border-radius: 50% } i.ramp { margin: 0 }\n"
    "i.mark { height: 4px; border-top: 1px dashed; background: none }\n"
    ".plot, .strip { display: block; width: calc(100% - 84px); margin: 24px 0 32px 62px }\n"
    ".strip { margin-top: 0; margin-bottom: 0 } .strip:last-child { margin-bottom: 32px }\n"
    ".region { margin: .5rem 0 .1rem 62px }\n"
    "@media (max-width: 30rem) { .region, .strip { margin-left: 4px }\n"
    "  .strip { width: calc(100% - 26px) } dl { font-size: 13px; column-gap: .6rem }\n"
    "  table { font-size: 11px } .minor { display: none } }\n"
    /* Where every fault fetches, the faults show on both sides of the line drawn over them. */
    "#faults .series.first { stroke-width: 4.5 }\n";

struct section {
    const char *id;
    const char *title;
    const char *about;
    void (*plot)(FILE *out, const char *title, const struct summary *summary);
};

static const struct section plain_sections[] = {
    {"memory", "Memory over time",
     "Far memory includes copies of pages that have come back. The total is all that the job takes "
     "from its machine, with unpaged memory and the pager.",
     plot_memory},
    {"tiers", "Where far memory lay",
     "What each tier held: after compression, and with gaps and parities.", plot_tiers},
    {"faults", "Faults over time",
     "A demand fetch asks far memory for the page that faulted. Other faults are served locally, "
     "as first touches are, or wait for a prefetch.",
     plot_faults},
    {"traffic", "Traffic over time", "Pages to and from far memory, before compression.",
     plot_traffic},
    {"latency", "Fault latency", "The time that each fault spent in the pager.", plot_latency},
};

static void write_element(FILE *out, const char *name, const char *attributes, const char *text)
{
    fprintf(out, "<%s%s>", name, attributes);
    markup_escape(out, text);
    fprintf(out, "</%s>\n", name);
}

static void begin_section(FILE *out, const char *id, const char *title, const char *about)
{
    fprintf(out, "<section id=\"%s\">\n", id);
    write_element(out, "h2", "", title);
    write_element(out, "p", " class=\"about\"", about);
}

static void write_overview(FILE *out, const struct description *description)
{
    fputs("<header>\n<p class=\"about\">farpage report</p>\n", out);
    write_element(out, "h1", "", description->headline);
    write_element(out, "p", "", description->reason);
    for (size_t i = 0; i < description->caveat_count; i++)
        write_element(out, "p", " class=\"caveat\"", description->caveats[i]);
    fputs("<dl>\n", out);
    for (size_t i = 0; i < description->fact_count; i++) {
        write_element(out, "dt", "", description->facts[i].label);
        write_element(out, "dd", "", description->facts[i].value);
    }
    fputs("</dl>\n</header>\n", out);
}

static void write_forecast(FILE *out, const struct summary *summary,
                           const struct description *description)
{
    static const char title[] = "Predicted slowdown against local memory";
    begin_section(out, "slowdown", title, description->unknown);
    if (description->rise)
        write_element(out, "p", " class=\"about\"", description->rise);
    plot_slowdown(out, title, summary);
    fputs("<details>\n<summary>The same in figures</summary>\n<table>\n", out);
    for (size_t row = 0; row < description->forecast_rows; row++) {
        fputs("<tr>\n", out);
        for (size_t column = 0; column < FORECAST_COLUMNS; column++)
            write_element(out, row == 0 ? "th" : "td", "", description->forecast[row][column]);
        fputs("</tr>\n", out);
    }
    fputs("</table>\n</details>\n</section>\n", out);
}

int page_write(FILE *out, const struct summary *summary)
{
    struct description description;
    description_make(&description, summary);
    fprintf(out, "%s<style>\n%s%s</style>\n<title>farpage report: ", head, frame_style_sheet,
            style_sheet);
    markup_escape(out, summary->recording->job.command);
    fputs("</title>\n</head>\n<body>\n", out);

    write_overview(out, &description);
    write_forecast(out, summary, &description);
    for (size_t i = 0; i < COUNT_OF(plain_sections); i++) {
        const struct section *section = &plain_sections[i];
        begin_section(out, section->id, section->title, section->about);
        section->plot(out, section->title, summary);
        fputs("</section>\n", out);
    }
    begin_section(out, "heat", "The address space over time",
                  "The touches that the pager saw or guessed: a scan is taken to use its "
                  "prefetched pages and the local ones at its ends. Other pages that stay local "
                  "look cold. Addresses rise upwards in each region, and gaps are left out.");
    int status = plot_heat(out, summary);
    fputs("</section>\n<footer>farpage " FARPAGE_VERSION "</footer>\n</body>\n</html>\n", out);
    return status;
}
