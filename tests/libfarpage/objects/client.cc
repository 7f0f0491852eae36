#include <farpage.h>

#include <memory>
#include <string>

// Stores twice its budget in a table, and reads it back.
int main()
{
    const char *settings[] = {"local-memory=16M", nullptr};
    farpage_heap *heap = nullptr;
    farpage_hash *table = nullptr;
    if (farpage_heap_open(settings, &heap) < 0)
        return 1;
    std::unique_ptr<farpage_heap, void (*)(farpage_heap *)> closer(heap, farpage_heap_close);
    if (farpage_hash_create(heap, FARPAGE_HASH_AUTO, &table) < 0)
        return 1;

    int wrong = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (int key = 0; key < 8192; key++) {
            std::string value(4096, static_cast<char>('a' + key % 26));
            std::string found(4096, ' ');
            size_t bytes = 0;
            if (pass == 0)
                wrong += farpage_hash_put(table, &key, sizeof key, value.data(), value.size()) < 0;
            else
                wrong += farpage_hash_get(table, &key, sizeof key, &found[0], found.size(),
                                          &bytes) < 0 ||
                         found != value;
        }
    }
    uint64_t fetched = 0;
    farpage_heap_statistic(heap, "objects_fetched", &fetched);
    farpage_hash_destroy(table);
    return wrong > 0 || fetched == 0;
}
