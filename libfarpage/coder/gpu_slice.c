#include "coder/gpu_slice.h"

#include "base/units.h"

#include <isa-l/erasure_code.h>
#include <string.h>

_Static_assert(KERNEL_MAX_SOURCES == MAX_CODE_WIDTH - 1, "all chunks but one may be sources");

enum direction {
    INTO_PLANES,
    OUT_OF_PLANES,
};

/* The products with `first` and the next three values of the bits from `shift` up. */
static uint32_t four_products(uint8_t coefficient, uint32_t first, uint32_t shift)
{
    uint32_t products = 0;
    for (uint32_t i = 0; i < 4; i++)
        products |= (uint32_t)gf_mul(coefficient, (uint8_t)((first + i) << shift)) << 8 * i;
    return products;
}

static struct kernel_multiplier multiplier_for(uint8_t coefficient)
{
    return (struct kernel_multiplier){
        .low = {four_products(coefficient, 0, 0), four_products(coefficient, 4, 0)},
        .middle = {four_products(coefficient, 0, 3), four_products(coefficient, 4, 3)},
        .high = four_products(coefficient, 0, 6),
    };
}

void gpu_task_prepare(struct gpu_task *task, const struct coding_matrix *matrix, struct batch batch)
{
    uint32_t sources = matrix->source_count;
    task->coding_matrix = matrix;
    task->batch = batch;
    task->pass_count = 0;
    for (uint32_t first = 0; first < matrix->wanted_count; first += KERNEL_MAX_ROWS) {
        struct kernel_pass *pass = &task->passes[task->pass_count++];
        pass->sources = sources;
        pass->first_wanted_plane = sources + first;
        pass->rows = (uint32_t)min_u64(matrix->wanted_count - first, KERNEL_MAX_ROWS);
        for (uint32_t row = 0; row < pass->rows; row++)
            for (uint32_t source = 0; source < sources; source++)
                pass->multipliers[source][row] =
                    multiplier_for(matrix->coefficients[(first + row) * sources + source]);
    }
}

size_t gpu_plane_bytes(size_t columns)
{
    return (columns + GPU_PLANE_ALIGNMENT - 1) / GPU_PLANE_ALIGNMENT * GPU_PLANE_ALIGNMENT;
}

int gpu_slice_open(struct gpu_slice *slice, const struct gpu_module *module, size_t bytes,
                   struct error *error)
{
    *slice = (struct gpu_slice){.module = module};
    return module->open_stream(bytes, &slice->stream, &slice->pinned, error);
}

void gpu_slice_close(struct gpu_slice *slice)
{
    if (slice->stream)
        slice->module->close_stream(slice->stream);
}

static void copy_planes(const struct gpu_slice *slice, const struct gpu_task *task,
                        enum direction direction)
{
    const struct coding_matrix *matrix = task->coding_matrix;
    uint32_t first = direction == INTO_PLANES ? 0 : matrix->source_count;
    uint32_t end = matrix->source_count + (direction == INTO_PLANES ? 0 : matrix->wanted_count);
    size_t plane_bytes = gpu_plane_bytes(slice->columns);
    size_t chunk_bytes = task->batch.chunk_bytes;
    for (size_t done = 0; done < slice->columns;) {
        uint8_t *stripe = task->batch.stripes[(slice->first_column + done) / chunk_bytes];
        size_t offset = (slice->first_column + done) % chunk_bytes;
        size_t bytes = min_u64(chunk_bytes - offset, slice->columns - done);
        for (uint32_t plane = first; plane < end; plane++) {
            uint8_t *in_plane = slice->pinned + plane * plane_bytes + done;
            uint8_t *in_stripe = stripe + matrix->chunks[plane] * chunk_bytes + offset;
            if (direction == INTO_PLANES)
                memcpy(in_plane, in_stripe, bytes);
            else
                memcpy(in_stripe, in_plane, bytes);
        }
        done += bytes;
    }
}

int gpu_slice_upload(struct gpu_slice *slice, const struct gpu_task *task, struct error *error)
{
    copy_planes(slice, task, INTO_PLANES);
    size_t bytes = task->coding_matrix->source_count * gpu_plane_bytes(slice->columns);
    return slice->module->upload(slice->stream, bytes, error);
}

int gpu_slice_launch(struct gpu_slice *slice, struct gpu_task *task, struct error *error)
{
    size_t plane_vectors = gpu_plane_bytes(slice->columns) / sizeof(struct kernel_vector);
    int status = 0;
    for (uint32_t i = 0; status == 0 && i < task->pass_count; i++) {
        task->passes[i].plane_vectors = (uint32_t)plane_vectors;
        status = slice->module->launch(slice->stream, &task->passes[i], error);
    }
    return status;
}

int gpu_slice_download(struct gpu_slice *slice, const struct gpu_task *task, struct error *error)
{
    size_t plane_bytes = gpu_plane_bytes(slice->columns);
    return slice->module->download(slice->stream, task->coding_matrix->source_count * plane_bytes,
                                   task->coding_matrix->wanted_count * plane_bytes, error);
}

int gpu_slice_deliver(struct gpu_slice *slice, const struct gpu_task *task, struct error *error)
{
    int status = slice->module->wait(slice->stream, error);
    if (status == 0)
        copy_planes(slice, task, OUT_OF_PLANES);
    return status;
}
