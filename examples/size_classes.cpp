// An allocator of your own, as a shared library with PyTorch's pluggable-allocator functions.
// It only hands out addresses, so it needs no GPU; use it with --device sim. From the repository's root:
//
//   c++ -O2 -shared -fPIC examples/size_classes.cpp -o size_classes.so
//   mrbench --device sim -r lib:path=size_classes.so,alloc=classes_alloc,free=classes_free -n 1000 -m 4 --verify

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

namespace {

constexpr uintptr_t start = uintptr_t{1} << 40;
constexpr uintptr_t end = start + (uintptr_t{16} << 30);

std::mutex mutex;
uintptr_t next = start;
std::vector<void*> cached[64];

int size_class(size_t size) { return size <= 256 ? 8 : 64 - __builtin_clzll(size - 1); }

}  // namespace

extern "C" void* classes_alloc(size_t size, int /*device*/, void* /*stream*/) {
    const std::lock_guard<std::mutex> lock(mutex);
    auto& blocks = cached[size_class(size)];
    if (!blocks.empty()) {
        void* const block = blocks.back();
        blocks.pop_back();
        return block;
    }
    const uintptr_t rounded = uintptr_t{1} << size_class(size);
    if (rounded > end - next) return nullptr;  // out of memory
    next += rounded;
    return reinterpret_cast<void*>(next - rounded);
}

extern "C" void classes_free(void* block, size_t size, int /*device*/, void* /*stream*/) {
    const std::lock_guard<std::mutex> lock(mutex);
    cached[size_class(size)].push_back(block);
}
