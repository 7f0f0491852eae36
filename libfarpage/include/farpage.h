#ifndef FARPAGE_H
#define FARPAGE_H

/*
 * Far memory for programs that can be changed.
 *
 * A function that can fail returns a negative errno value, and farpage_last_error() then says why.
 * Any thread may call any function on any handle at the same time as others, except that:
 *
 *   - a scope or an iterator is for one thread at a time;
 *   - nothing may use a handle or an object while it is being closed or destroyed, or afterwards.
 *
 * In a forked child, the calls on its parent's heaps give -ECHILD, and closing them does nothing.
 */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* One line about the calling thread's latest failure. */
const char *farpage_last_error(void);

/* Regions */

/*
 * Memory that is paged, and used through plain pointers. It needs access to /dev/userfaultfd. A
 * load cannot return an error, so a process whose pages are lost ends with status 125.
 *
 * Under `farpage run` a forked child has a snapshot. Otherwise it has none of its parent's regions:
 * a touch gives SIGSEGV, asking for the address gives -ECHILD, and destroying one does nothing.
 */
typedef struct farpage_region farpage_region;

/*
 * The region starts as zeros, at the start of a page. `settings` are as for farpage_heap_open(),
 * and apply if this call starts the job's pager. If the process is in a job already, through
 * `farpage run` or an earlier region, they are only checked, and the region shares that job's
 * budget.
 */
int farpage_region_create(const char *const *settings, size_t bytes, farpage_region **region);
int farpage_region_address(farpage_region *region, void **address);
void farpage_region_destroy(farpage_region *region);

/*
 * Hints, for any paged memory: regions, and the heap under `farpage run`. They change no contents,
 * and skip what is not paged. Each applies to every page that the range touches, except that
 * eviction takes only pages that lie wholly inside it.
 */

/* Fetches far pages, up to a quarter of the budget. It returns once the last are on their way. */
int farpage_region_prefetch(const void *address, size_t bytes);

/* Returns once the pages have left the process, but for those that are kept or cannot leave. */
int farpage_region_evict(const void *address, size_t bytes);

/*
 * Fetches the pages, and keeps them until they are let go, discarded or unmapped. Calls do not
 * nest. -ENOMEM, and no effect: the job would keep over half of what its budget leaves for pages.
 */
int farpage_region_keep_local(const void *address, size_t bytes);
int farpage_region_let_go(const void *address, size_t bytes);

/* Heaps */

/* Objects, arrays and hash tables that share a budget of local memory and a set of servers. */
typedef struct farpage_heap farpage_heap;

/*
 * The FARPAGE_* variables apply, and `settings` win over them. It is NULL, or a list such as
 * {"local-memory=1G", "servers=node7,node8", NULL}, with the names of the flags of `farpage run`.
 */
int farpage_heap_open(const char *const *settings, farpage_heap **heap);

/* Close its scopes, and destroy its arrays and tables, first. Its objects go with it. */
void farpage_heap_close(farpage_heap *heap);

/* A counter by its name, such as "local_bytes". -ENOENT: there is no such counter. */
int farpage_heap_statistic(farpage_heap *heap, const char *name, uint64_t *value);

/* Objects and scopes */

/* A far pointer. It may be copied, and kept in other objects. With 0 bits, it is null. */
typedef struct {
    uint64_t bits;
} farpage_pointer;

/* The object starts as zeros. It may take up to half of the budget. */
int farpage_object_create(farpage_heap *heap, size_t bytes, farpage_pointer *object);
int farpage_object_destroy(farpage_heap *heap, farpage_pointer object);
int farpage_object_size(farpage_heap *heap, farpage_pointer object, size_t *bytes);

/* Fetches those that are far, together, as far as they fit in an eighth of the budget. */
int farpage_object_prefetch(farpage_heap *heap, const farpage_pointer *objects, size_t count);

/* Keeps the objects that it has reached local, and their addresses valid. It is not a lock. */
typedef struct farpage_scope farpage_scope;

int farpage_scope_open(farpage_heap *heap, farpage_scope **scope);

/* Addresses are aligned as malloc's are. Only one from farpage_scope_write() may be written to. */
int farpage_scope_read(farpage_scope *scope, farpage_pointer object, const void **address);
int farpage_scope_write(farpage_scope *scope, farpage_pointer object, void **address);

/* Lets go of all its objects. That costs next to nothing, and the scope can be used again. */
void farpage_scope_release(farpage_scope *scope);
void farpage_scope_close(farpage_scope *scope);

/* Arrays */

typedef struct farpage_array farpage_array;
typedef struct farpage_array_iterator farpage_array_iterator;

/* The elements start as zeros. */
int farpage_array_create(farpage_heap *heap, size_t element_bytes, uint64_t length,
                         farpage_array **array);
void farpage_array_destroy(farpage_array *array);

/* Each copies one element, atomically with respect to the other but not to iterators. */
int farpage_array_get(farpage_array *array, uint64_t index, void *element);
int farpage_array_set(farpage_array *array, uint64_t index, const void *element);

enum {
    FARPAGE_ARRAY_WRITE = 1,  /* The elements may be changed. */
    FARPAGE_ARRAY_STREAM = 2, /* What was fetched for the pass leaves again before anything else. */
};

int farpage_array_iterator_open(farpage_array *array, uint64_t first, uint64_t count,
                                unsigned flags, farpage_array_iterator **iterator);

/* Returns how many elements lie in a row at `*elements`, until the next call. 0: the end. */
int farpage_array_iterator_next(farpage_array_iterator *iterator, void **elements);
void farpage_array_iterator_close(farpage_array_iterator *iterator);

/* Hash tables */

typedef struct farpage_hash farpage_hash;

/* How an entry that is not cached is looked up. */
enum farpage_hash_way {
    FARPAGE_HASH_AUTO,      /* By whichever of the rest measures fastest. */
    FARPAGE_HASH_ONE_SIDED, /* By plain reads of the server's memory. */
    FARPAGE_HASH_HYBRID,    /* By a call over TCP. Long values come by reads. */
    FARPAGE_HASH_FETCHING,  /* By a call over RDMA. -ENOTSUP without RDMA to every server. */
};

int farpage_hash_create(farpage_heap *heap, enum farpage_hash_way way, farpage_hash **table);
void farpage_hash_destroy(farpage_hash *table);

/* A key and its value may take up to half of the budget. */
int farpage_hash_put(farpage_hash *table, const void *key, size_t key_bytes, const void *value,
                     size_t value_bytes);

/*
 * Sets `*value_bytes`, and copies the value. -ENOENT: there is no such key. -ERANGE: the value is
 * longer than `capacity`, and is not copied.
 */
int farpage_hash_get(farpage_hash *table, const void *key, size_t key_bytes, void *value,
                     size_t capacity, size_t *value_bytes);

/* -ENOENT: there was no such key. */
int farpage_hash_delete(farpage_hash *table, const void *key, size_t key_bytes);

/* The arguments and the result of one farpage_hash_get(). */
typedef struct {
    const void *key;
    size_t key_bytes;
    void *value;
    size_t capacity;
    size_t value_bytes;
    int status;
} farpage_hash_query;

/* Its misses wait for the network together. After success, each status is 0, -ENOENT or -ERANGE. */
int farpage_hash_get_many(farpage_hash *table, farpage_hash_query *queries, size_t count);

/* The bytes need not be aligned. Anything but 0 ends the iteration, which then returns that. */
typedef int farpage_hash_visitor(const void *key, size_t key_bytes, const void *value,
                                 size_t value_bytes, void *context);

/* Visits once each key that is there throughout. Anyone, the visitor too, may change the table. */
int farpage_hash_each(farpage_hash *table, farpage_hash_visitor *visitor, void *context);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
