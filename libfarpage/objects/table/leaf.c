#include "objects/table/leaf.h"

#include <openssl/crypto.h>

static struct tag index_tag(EVP_CIPHER_CTX *cipher, struct leaf leaf,
                            const struct leaf_index *index)
{
    return cipher_encrypt(cipher, seal_nonce(leaf.serial, 0), (const uint8_t *)index,
                          offsetof(struct leaf_index, tag), NULL);
}

bool leaf_vouches_for(EVP_CIPHER_CTX *cipher, struct leaf leaf, const struct leaf_index *index)
{
    struct tag tag = index_tag(cipher, leaf, index);
    return CRYPTO_memcmp(tag.bytes, index->tag, sizeof index->tag) == 0;
}

bool leaf_open_record(EVP_CIPHER_CTX *cipher, struct leaf leaf, struct leaf_span span,
                      const uint8_t *sealed, uint8_t *record)
{
    return span.offset >= sizeof(struct leaf_index) && span.offset < PAGE_BYTES &&
           span.length >= sizeof(struct record) + SEAL_BYTES &&
           span.length <= LONGEST_RECORD + SEAL_BYTES &&
           unseal(cipher, seal_nonce(leaf.serial, span.offset), sealed, span.length - SEAL_BYTES,
                  record);
}

int leaf_read(struct fetch_context *fetcher, struct leaf leaf, uint8_t records[PAGE_BYTES],
              struct error *error)
{
    union {
        struct leaf_index index;
        uint8_t bytes[PAGE_BYTES];
    } page;
    if (leaf.slot == NO_SLOT)
        return 0;
    int status =
        fetch_context_read(fetcher, FETCH_PAGES,
                           &(struct fetch_request){leaf.slot, 0, PAGE_BYTES, page.bytes}, 1, error);
    if (status < 0)
        return status;
    uint32_t bytes = 0;
    for (uint32_t i = 0; i < page.index.count; i++) {
        struct leaf_span span = leaf_index_span(&page.index, i);
        if (!leaf_open_record(fetcher->cipher, leaf, span, page.bytes + span.offset,
                              records + bytes))
            return error_set(error, -EBADMSG,
                             "an entry fails its check in a page that passes its own");
        bytes += span.length - SEAL_BYTES;
    }
    return (int)bytes;
}

int leaf_write(struct object_writer *object_writer, const uint8_t *records, uint32_t bytes,
               const uint16_t *fingerprints, struct leaf *leaf)
{
    union {
        uint8_t bytes[PAGE_BYTES];
        struct leaf_index index;
    } page = {{0}};
    *leaf = (struct leaf){NO_SLOT, ++object_writer->serial};
    if (bytes == 0)
        return 0;

    EVP_CIPHER_CTX *cipher = object_writer->fetcher->cipher;
    uint32_t end = sizeof page.index;
    for (uint32_t at = 0, size; at < bytes; at += size, page.index.count++) {
        size = record_size(record_at(records, at));
        seal(cipher, seal_nonce(leaf->serial, end), records + at, size, page.bytes + end);
        end += size + SEAL_BYTES;
        page.index.entries[page.index.count].fingerprint = fingerprints[page.index.count];
        page.index.entries[page.index.count].end = (uint16_t)end;
    }
    struct tag tag = index_tag(cipher, *leaf, &page.index);
    memcpy(page.index.tag, tag.bytes, sizeof tag);
    return object_writer_put(object_writer, page.bytes, true, NO_SLOT, &leaf->slot);
}
