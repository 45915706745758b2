// RMM's C++ resources, built from the installed headers. One exists at a time.
// Their stream logic is in templates, so it is compiled here and calls the dynamically linked CUDA runtime.

#include <cuda_runtime_api.h>

#include <deque>
#include <memory>
#include <optional>
#include <rmm/logger.hpp>
#include <rmm/mr/arena_memory_resource.hpp>
#include <rmm/mr/binning_memory_resource.hpp>
#include <rmm/mr/fixed_size_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

#include "adapter.hpp"

// Until 26.4 a resource is a subclass, and a template over its upstream. From 26.6 it is a value.
#if __has_include(<rmm/mr/device_memory_resource.hpp>)
#define SUBCLASSES 1
using Stream = rmm::cuda_stream_view;
#define OVER_UPSTREAM <rmm::mr::device_memory_resource>
#define AS_UPSTREAM(resource) static_cast<rmm::mr::device_memory_resource*>(&(resource))
#else
using Stream = cuda::stream_ref;
#define OVER_UPSTREAM
#define AS_UPSTREAM(resource) cuda::mr::any_resource<cuda::mr::device_accessible>(resource)
#endif

namespace {

using Pool = rmm::mr::pool_memory_resource OVER_UPSTREAM;
using FixedSize = rmm::mr::fixed_size_memory_resource OVER_UPSTREAM;
using Binning = rmm::mr::binning_memory_resource OVER_UPSTREAM;
using Arena = rmm::mr::arena_memory_resource OVER_UPSTREAM;
constexpr size_t alignment = 256;

// Told of each block: a negative size for one that goes back, and a null address for a refusal.
using Observer = void (*)(void* address, int64_t size);

std::optional<Pool> pool;

// The device, or the pool if `from_pool`.
struct Upstream
#ifdef SUBCLASSES
    final : rmm::mr::device_memory_resource
#endif
{
    Upstream(bool from_pool, Observer observer) : from_pool(from_pool), observer(observer) {}
    bool from_pool;
    Observer observer;

    void* take(size_t size, cudaStream_t stream) {
        void* address = nullptr;
        try {
            if (from_pool) {
                address = pool->allocate(Stream(stream), size, alignment);
            } else if (const cudaError_t status = cudaMalloc(&address, size)) {
                cudaGetLastError();
                if (status == cudaErrorMemoryAllocation) throw rmm::out_of_memory("the device is full");
                throw rmm::cuda_error(cudaGetErrorName(status));
            }
        } catch (const rmm::out_of_memory&) {
            if (observer) observer(nullptr, size);
            throw;
        }
        if (observer) observer(address, size);
        return address;
    }

    void give_back(void* address, size_t size, cudaStream_t stream) {
        from_pool ? pool->deallocate(Stream(stream), address, size, alignment) : void(cudaFree(address));
        if (observer) observer(address, -size);
    }

#ifdef SUBCLASSES
    void* do_allocate(size_t size, Stream stream) override { return take(size, stream.value()); }
    void do_deallocate(void* address, size_t size, Stream stream) noexcept override {
        give_back(address, size, stream.value());
    }
#else
    void* allocate(Stream stream, size_t size, size_t) { return take(size, stream.get()); }
    void deallocate(Stream stream, void* address, size_t size, size_t) noexcept {
        give_back(address, size, stream.get());
    }
    void* allocate_sync(size_t size, size_t) { return take(size, nullptr); }
    void deallocate_sync(void* address, size_t size, size_t) noexcept { give_back(address, size, nullptr); }
    bool operator==(const Upstream& other) const { return from_pool == other.from_pool; }
    friend void get_property(const Upstream&, cuda::mr::device_accessible) noexcept {}
#endif
};

std::optional<Upstream> device_memory, pool_memory;
std::deque<FixedSize> bins;
std::optional<Binning> binning;
std::optional<Arena> arena;
enum { use_pool, use_binning, use_fixed_size, use_arena } in_use;

template <typename Work>
inline auto with_resource(Work work) {
    switch (in_use) {
        case use_pool: return work(*pool);
        case use_binning: return work(*binning);
        case use_fixed_size: return work(bins.front());
        default: return work(*arena);
    }
}

}  // namespace

#ifdef MRBENCH_SIMULATED
// librmm.so links the CUDA runtime statically, so these would ask for a real device and throw. It calls them
// through its PLT, and so gets these instead, provided that the adapter is what loads it.
std::pair<size_t, size_t> rmm::available_device_memory() {
    std::pair<size_t, size_t> memory;
    cudaMemGetInfo(&memory.first, &memory.second);
    return memory;
}

#ifdef SUBCLASSES
void rmm::cuda_stream_view::synchronize() const { cudaStreamSynchronize(value()); }
#else
void rmm::mr::detail::arena_memory_resource_impl::defragment() {
    for (auto& [thread, each] : thread_arenas_) each->clean();
    for (auto& [stream, each] : stream_arenas_) each.clean();
}
#endif
#endif

extern "C" {

void* mrbench_allocate(size_t size, int, void* stream) {
    const Stream view(static_cast<cudaStream_t>(stream));
    try {
        return with_resource([&](auto& resource) { return resource.allocate(view, size, alignment); });
    } catch (const rmm::out_of_memory&) {
        return nullptr;
    }
}

void mrbench_deallocate(void* pointer, size_t size, int, void* stream) {
    const Stream view(static_cast<cudaStream_t>(stream));
    with_resource([&](auto& resource) { resource.deallocate(view, pointer, size, alignment); });
}

int mrbench_open(Observer observer) {
    device_memory.emplace(false, observer);
    return 0;
}

// A pool writes a line for every failed allocation, unless the level is raised.
int mrbench_swap_log_level(int* level) {
    const auto previous = rmm::default_logger().level();
    rmm::default_logger().set_level(static_cast<rapids_logger::level_enum>(*level));
    *level = static_cast<int>(previous);
    return 0;
}

int mrbench_make_pool(int64_t initial, int64_t maximum) {
    in_use = use_pool;
    const auto limit = maximum < 0 ? std::nullopt : std::optional<size_t>(maximum);
    return guarded([&] { pool.emplace(AS_UPSTREAM(*device_memory), initial, limit); });
}

// Over the pool. Bins that binning made for itself would be compiled into librmm.so, and would fold streams.
int mrbench_make_binning(Observer observer, const int64_t* sizes, int64_t count, int64_t blocks) {
    in_use = use_binning;
    pool_memory.emplace(true, observer);
    return guarded([&] {
        const auto upstream = [&] { return observer ? AS_UPSTREAM(*pool_memory) : AS_UPSTREAM(*pool); };
        binning.emplace(upstream());
        for (const int64_t* size = sizes; size < sizes + count; ++size) {
            binning->add_bin(*size, rmm::device_async_resource_ref(bins.emplace_back(upstream(), *size, blocks)));
        }
    });
}

int mrbench_make_fixed_size(int64_t block, int64_t blocks) {
    in_use = use_fixed_size;
    return guarded([&] { bins.emplace_back(AS_UPSTREAM(*device_memory), block, blocks); });
}

int mrbench_make_arena(int64_t size) {
    in_use = use_arena;
    return guarded([&] { arena.emplace(AS_UPSTREAM(*device_memory), size); });
}

int mrbench_close() {
    return guarded([] {
        arena.reset();
        binning.reset();
        bins.clear();
        pool.reset();
    });
}
}
