/* The SDK from C99, on the host alone.
 *
 *   cc -std=c99 pipeline.c $(pkg-config --cflags --libs gpurec) -o pipeline
 *   gpurec run -- ./pipeline    or, with no launcher:    ./pipeline out.gpurec
 */
#include <gpurec/gpurec.h>
#include <stdio.h>
#include <stdlib.h>

static long sum_of_squares(gpurec_pool* pool, int count) {
  long sum = 0;
  long* squares = malloc((size_t)count * sizeof(long));
  if (squares == NULL) return 0;
  gpurec_alloc(pool, squares, (size_t)count * sizeof(long));

  GPUREC_ZONE_BEGIN(zone, "square");
  for (int index = 0; index < count; ++index) squares[index] = (long)index * index;
  for (int index = 0; index < count; ++index) sum += squares[index];
  GPUREC_ZONE_END(zone);

  gpurec_free(pool, squares);
  free(squares);
  return sum;
}

int main(int argc, char** argv) {
  gpurec_pool* pool = gpurec_pool_open("squares", GPUREC_LEVEL_BACKING);
  long total = 0;

  if (argc > 1) {
    gpurec_session_options options;
    GPUREC_INIT(options);
    options.path = argv[1];
    if (gpurec_session_start(&options) != GPUREC_OK) printf("no trace: %s\n", gpurec_last_error());
  }
  for (int step = 1; step <= 3; ++step) {
    GPUREC_STEP("batch");
    total += sum_of_squares(pool, 1000 * step);
    GPUREC_COUNTER("total", total);
  }
  printf("%ld\n", total);
  return 0; /* A session is stopped at exit. */
}
