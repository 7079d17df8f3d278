/* The programs in this folder are written for the first release, and are never brought up to date.
 * Each exits with 1 at the first thing that is not as that release promised. */
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define CHECK(holds) \
  ((holds) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #holds), exit(1)))
#define OK(call) CHECK((call) == GPUREC_OK)

/* A struct with its size, and behind it a page that faults if a longer one is read or written. */
#define FENCED(type) ((type*)fenced(sizeof(type)))

static inline void* fenced(size_t size) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* pages =
      (char*)mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mprotect(pages + page, page, PROT_NONE) == 0);
  *(size_t*)(pages + page - size) = size;
  return pages + page - size;
}

#endif
