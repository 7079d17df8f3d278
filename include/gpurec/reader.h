/* Reads what the command line reads. Link -lgpurec_reader, which does not need -lgpurec.
 * Any thread may call any function, and several may use one trace or table at once. */
#ifndef GPUREC_READER_H
#define GPUREC_READER_H

#include "gpurec/arrow.h"
#include "gpurec/core.h"

/* The command line's words for this thread's latest GPUREC_ERROR_*. Valid until its next call. */
GPUREC_API const char* gpurec_reader_error(void);

/* From now on, this thread's calls give up with GPUREC_ERROR_CANCELLED once `*flag` is not 0. Null
 * ends that. */
GPUREC_API void gpurec_reader_watch(const int* flag);

/* What a call fills in, for the caller to free. A zero follows its last byte. */
typedef struct gpurec_bytes {
  const char* data;
  size_t count;
} gpurec_bytes;

GPUREC_API void gpurec_bytes_free(gpurec_bytes* bytes);

/* ---- Traces */

typedef struct gpurec_trace gpurec_trace;

#define GPUREC_TRACE_ALIGN 1U

/* The strings after `path_count` are the values of the flags of the same names, or null. */
typedef struct gpurec_trace_options {
  size_t size;
  const char* const* paths;
  size_t path_count;
  const char* from;
  const char* to;
  const char* steps;
  const char* rank;
  const char* device;
  const char* name;
  const char* step_zone;
  const char* comm;
  uint32_t flags;
} gpurec_trace_options;

/* Another profiler's file is read now, and once. Ours are read by each call, as far as they have
 * grown. GPUREC_ERROR_UNSUPPORTED is for a file that is no trace and is not named like one. */
GPUREC_API gpurec_status gpurec_trace_open(const gpurec_trace_options* options,
                                           gpurec_trace** trace);

/* Its tables and scans live on. */
GPUREC_API void gpurec_trace_close(gpurec_trace* trace);

#define GPUREC_PRINT_JSON 1U
#define GPUREC_PRINT_LIBRARIES 2U
#define GPUREC_PRINT_SHAPES 4U
#define GPUREC_PRINT_IDLE 8U
#define GPUREC_PRINT_CRITICAL 16U

/* The flags of `gpurec summary`. */
typedef struct gpurec_print_options {
  size_t size;
  const char* by;
  size_t top;   /* 0 for all rows. */
  size_t width; /* In characters. */
  uint32_t flags;
} gpurec_print_options;

GPUREC_API gpurec_status gpurec_trace_summary(const gpurec_trace* trace,
                                              const gpurec_print_options* options,
                                              gpurec_bytes* text);

/* The page of `gpurec report`. */
GPUREC_API gpurec_status gpurec_trace_report(const gpurec_trace* trace, gpurec_bytes* html);

/* ---- Tables, as Arrow batches of nullable int64, float64 and utf8 columns */

typedef struct gpurec_table gpurec_table;

/* From 0, and null after the last. */
GPUREC_API const char* gpurec_table_name(size_t index);

/* Reads nothing yet. Each stream of it reads the trace anew, in bounded memory. */
GPUREC_API gpurec_status gpurec_trace_table(const gpurec_trace* trace, const char* name,
                                            gpurec_table** table);

/* Runs the query now, and holds its result. `caveats` gets a line for each thing that is wrong with
 * the trace. */
GPUREC_API gpurec_status gpurec_trace_sql(const gpurec_trace* trace, const char* sql,
                                          gpurec_table** table, gpurec_bytes* caveats);

GPUREC_API gpurec_status gpurec_table_schema(const gpurec_table* table, struct ArrowSchema* schema);
GPUREC_API gpurec_status gpurec_table_stream(const gpurec_table* table,
                                             struct ArrowArrayStream* stream);

/* Its streams live on. */
GPUREC_API void gpurec_table_close(gpurec_table* table);

/* ---- Every table in one reading. One thread at a time may use a scan. */

typedef struct gpurec_scan gpurec_scan;

/* Rows of one table and of one rank. The caller releases `rows`. */
typedef struct gpurec_piece {
  size_t size;
  const char* table; /* Null after the last piece. */
  int64_t rank;      /* -1 for rows that have none. */
  struct ArrowArray rows;
  int64_t last; /* 1 if no more rows of this table and rank follow. */
} gpurec_piece;

GPUREC_API gpurec_status gpurec_scan_open(const gpurec_trace* trace, gpurec_scan** scan);
GPUREC_API gpurec_status gpurec_scan_next(gpurec_scan* scan, gpurec_piece* piece);

/* After the last piece: as those of gpurec_trace_sql. */
GPUREC_API gpurec_status gpurec_scan_caveats(const gpurec_scan* scan, gpurec_bytes* caveats);
GPUREC_API void gpurec_scan_close(gpurec_scan* scan);

/* ---- Digests: what `gpurec fleet` sends between machines. Only the same version reads one. */

/* `key` is the same for the files that must be opened together, as those of one run. */
GPUREC_API gpurec_status gpurec_run_key(const char* path, gpurec_bytes* key);

/* `parts` is how many digests the job has in all. `runs` gets a uint64_t for each run in it, which
 * is the same in every copy of that run. */
GPUREC_API gpurec_status gpurec_trace_digest(const gpurec_trace* trace, size_t parts,
                                             gpurec_bytes* digest, gpurec_bytes* runs);

/* The same for traces that are narrowed as one part of a job. `from`, `to` and GPUREC_TRACE_ALIGN
 * need the job's `clock`; for the others it may be empty. With null, the digest is one of those
 * that gpurec_digest_clock needs merged. */
GPUREC_API gpurec_status gpurec_part_digest(const gpurec_trace_options* options,
                                            const gpurec_bytes* clock, size_t parts,
                                            gpurec_bytes* digest, gpurec_bytes* runs);
GPUREC_API gpurec_status gpurec_digest_clock(const gpurec_bytes* digest,
                                             const gpurec_trace_options* options,
                                             gpurec_bytes* clock);

/* Of digests that are copies of one run, only one may be merged. For each of `count`, give its
 * `runs` and the size of its files. `chosen` gets a uint64_t for each to merge: its index. */
GPUREC_API gpurec_status gpurec_digest_choose(const gpurec_bytes* runs, const uint64_t* file_bytes,
                                              size_t count, gpurec_bytes* chosen);

GPUREC_API gpurec_status gpurec_digest_merge(const gpurec_bytes* digests, size_t count,
                                             gpurec_bytes* merged);

/* A file of the job that gave no digest. */
typedef struct gpurec_unread {
  const char* path;
  const char* why;
} gpurec_unread;

typedef struct gpurec_fleet_options {
  size_t size;
  const gpurec_print_options* print; /* Only `top`, `width` and GPUREC_PRINT_JSON count. */
  const char* step_zone;
  const gpurec_unread* unread;
  size_t unread_count;
} gpurec_fleet_options;

GPUREC_API gpurec_status gpurec_digest_print(const gpurec_bytes* digest,
                                             const gpurec_fleet_options* options,
                                             gpurec_bytes* text);

#endif
