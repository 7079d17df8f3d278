/* The ABI that reads. It prints what it finds in c.gpurec. */
#include <gpurec/reader.h>

#include "check.h"

static void expect(gpurec_bytes* text, const char* part) {
  CHECK(strstr(text->data, part) != NULL);
  gpurec_bytes_free(text);
}

static void print_rows(gpurec_table* table) {
  struct ArrowSchema schema;
  struct ArrowArrayStream stream;
  struct ArrowArray batch;
  long rows = 0;
  OK(gpurec_table_schema(table, &schema));
  OK(gpurec_table_stream(table, &stream));
  gpurec_table_close(table);
  for (; stream.get_next(&stream, &batch) == 0 && batch.release != NULL; batch.release(&batch)) {
    rows += batch.length;
  }
  printf("%s %ld\n", schema.children[0]->name, rows);
  schema.release(&schema);
  stream.release(&stream);
}

static void scan(const gpurec_trace* trace) {
  gpurec_scan* pieces = NULL;
  gpurec_piece* piece = FENCED(gpurec_piece);
  gpurec_bytes caveats;
  OK(gpurec_scan_open(trace, &pieces));
  for (OK(gpurec_scan_next(pieces, piece)); piece->table != NULL;
       OK(gpurec_scan_next(pieces, piece))) {
    if (strcmp(piece->table, "marks") == 0) printf("marks %ld\n", (long)piece->rows.length);
    piece->rows.release(&piece->rows);
  }
  OK(gpurec_scan_caveats(pieces, &caveats));
  expect(&caveats, "lost");
  gpurec_scan_close(pieces);
}

static void digest(const gpurec_trace* trace, const gpurec_print_options* print) {
  gpurec_bytes one;
  gpurec_bytes runs;
  gpurec_bytes merged;
  gpurec_bytes text;
  const gpurec_unread unread = {"broken.gpurec", "it is broken"};
  gpurec_fleet_options* options = FENCED(gpurec_fleet_options);
  *options = (gpurec_fleet_options){sizeof(*options), print, NULL, &unread, 1};
  OK(gpurec_trace_digest(trace, 1, &one, &runs));
  OK(gpurec_digest_merge(&one, 1, &merged));
  OK(gpurec_digest_print(&merged, options, &text));
  expect(&text, "it is broken");
}

int main(void) {
  const char* path = "missing.gpurec";
  const int cancelled = 0;
  gpurec_trace* trace = NULL;
  gpurec_table* table = NULL;
  gpurec_bytes text;
  gpurec_trace_options* options = FENCED(gpurec_trace_options);
  options->paths = &path;
  options->path_count = 1;
  options->flags = GPUREC_TRACE_ALIGN;
  gpurec_reader_watch(&cancelled);
  CHECK(gpurec_trace_open(options, &trace) < 0 && strstr(gpurec_reader_error(), path) != NULL);
  path = "c.gpurec";
  CHECK(gpurec_trace_open(options, &trace) < 0 && strstr(gpurec_reader_error(), "align") != NULL);
  options->flags = 0;
  OK(gpurec_trace_open(options, &trace));

  gpurec_print_options* print = FENCED(gpurec_print_options);
  print->flags = GPUREC_PRINT_JSON | GPUREC_PRINT_LIBRARIES | GPUREC_PRINT_SHAPES;
  OK(gpurec_trace_summary(trace, print, &text));
  expect(&text, "\"complete\"");
  OK(gpurec_trace_report(trace, &text));
  expect(&text, "</html>");

  CHECK(gpurec_table_name(0) != NULL && gpurec_table_name(1000) == NULL);
  OK(gpurec_trace_table(trace, "allocations", &table));
  print_rows(table);
  OK(gpurec_trace_sql(trace, "SELECT name FROM zones WHERE kind = 'gpu'", &table, &text));
  expect(&text, "lost");
  print_rows(table);
  scan(trace);
  digest(trace, print);
  gpurec_trace_close(trace);
  return 0;
}
