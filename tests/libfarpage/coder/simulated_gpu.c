/*
 * A module that runs the kernel's source on the host, thread by thread. Work is done as late as a
 * GPU may do it, in wait(), so a buffer that is reused or read too soon gives wrong bytes.
 *
 * A job's pager is out of a test's reach, so it has two variables. SIMULATED_GPU_JOURNAL names a
 * file that is made on loading, and grows by a byte with each slice that is coded. After
 * SIMULATED_GPU_LIFE slices, the next fails on its way back.
 */
#include "simulated_gpu.h"

#include "coder/gpu_slice.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    GARBAGE = 0xa5,
    /* An upload, the launches and a download. */
    MAX_STEPS = GPU_MAX_PASSES + 2,
};

struct step {
    enum {
        UPLOAD,
        LAUNCH,
        DOWNLOAD,
    } kind;
    size_t offset;
    size_t bytes;
    struct kernel_pass pass;
};

struct gpu_stream {
    size_t bytes;
    uint8_t *pinned;
    uint8_t *on_gpu;
    struct step steps[MAX_STEPS];
    size_t step_count;
};

__attribute__((visibility("default"))) struct simulation simulation;

static int journal = -1;
static uint64_t slices_left = UINT64_MAX;

__attribute__((constructor)) static void read_variables(void)
{
    const char *path = getenv("SIMULATED_GPU_JOURNAL");
    const char *life = getenv("SIMULATED_GPU_LIFE");
    if (path)
        journal = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    if (life)
        slices_left = strtoull(life, NULL, 10);
}

static int begin_call(struct error *error)
{
    if (++simulation.calls < simulation.failing_call || simulation.failing_call == 0)
        return 0;
    snprintf(error->text, sizeof error->text, "the simulated GPU failed");
    return -EIO;
}

static int find_gpu(char name[GPU_NAME_BYTES], struct error *error)
{
    snprintf(name, GPU_NAME_BYTES, "simulated");
    if (!simulation.is_absent)
        return begin_call(error);
    snprintf(error->text, sizeof error->text, "the simulated GPU is absent");
    return -ENODEV;
}

static int open_stream(size_t bytes, struct gpu_stream **opened, uint8_t **pinned,
                       struct error *error)
{
    int status = begin_call(error);
    if (status < 0)
        return status;
    struct gpu_stream *stream = calloc(1, sizeof *stream);
    assert(stream);
    stream->bytes = bytes;
    stream->pinned = malloc(bytes);
    stream->on_gpu = malloc(bytes);
    assert(stream->pinned && stream->on_gpu);
    simulation.open_streams++;
    *opened = stream;
    *pinned = stream->pinned;
    return 0;
}

static void forget_steps(struct gpu_stream *stream)
{
    simulation.busy_streams -= stream->step_count > 0;
    stream->step_count = 0;
}

static void close_stream(struct gpu_stream *stream)
{
    forget_steps(stream);
    simulation.open_streams--;
    free(stream->on_gpu);
    free(stream->pinned);
    free(stream);
}

static int enqueue(struct gpu_stream *stream, const struct step *step, struct error *error)
{
    int status = begin_call(error);
    if (status < 0)
        return status;
    assert(step->bytes > 0 && step->offset + step->bytes <= stream->bytes);
    assert(stream->step_count < MAX_STEPS);
    if (stream->step_count == 0 && ++simulation.busy_streams > simulation.most_busy_streams)
        simulation.most_busy_streams = simulation.busy_streams;
    stream->steps[stream->step_count++] = *step;
    return 0;
}

static int upload(struct gpu_stream *stream, size_t bytes, struct error *error)
{
    return enqueue(stream, &(struct step){.kind = UPLOAD, .bytes = bytes}, error);
}

static int launch(struct gpu_stream *stream, const struct kernel_pass *pass, struct error *error)
{
    assert(pass->rows >= 1 && pass->rows <= KERNEL_MAX_ROWS);
    size_t plane_bytes = pass->plane_vectors * sizeof(struct kernel_vector);
    struct step step = {LAUNCH, pass->first_wanted_plane * plane_bytes, pass->rows * plane_bytes,
                        *pass};
    simulation.launches++;
    return enqueue(stream, &step, error);
}

static int download(struct gpu_stream *stream, size_t offset, size_t bytes, struct error *error)
{
    return enqueue(stream, &(struct step){.kind = DOWNLOAD, .offset = offset, .bytes = bytes},
                   error);
}

/* Upwards, so that what a surplus thread wrote past its plane would not be overwritten. */
static void run_grid(const struct kernel_pass *pass, void *planes)
{
    for (uint32_t block = 0; block < kernel_blocks(pass); block++)
        for (uint32_t thread = 0; thread < KERNEL_BLOCK_THREADS; thread++)
            kernel_run_thread(pass, pass->rows, planes, block, thread);
}

static int wait_for(struct gpu_stream *stream, struct error *error)
{
    if (slices_left-- == 0)
        simulation.failing_call = simulation.calls + 1;
    int status = begin_call(error);
    if (status == 0 && journal >= 0 && write(journal, ".", 1) != 1)
        abort();
    for (size_t i = 0; i < stream->step_count; i++) {
        const struct step *step = &stream->steps[i];
        if (status < 0)
            memset(stream->pinned + step->offset, GARBAGE, step->bytes);
        else if (step->kind == UPLOAD)
            memcpy(stream->on_gpu, stream->pinned, step->bytes);
        else if (step->kind == LAUNCH)
            run_grid(&step->pass, stream->on_gpu);
        else
            memcpy(stream->pinned + step->offset, stream->on_gpu + step->offset, step->bytes);
    }
    forget_steps(stream);
    return status;
}

__attribute__((visibility("default"))) const struct gpu_module GPU_MODULE_SYMBOL = {
    find_gpu, open_stream, close_stream, upload, launch, download, wait_for,
};
