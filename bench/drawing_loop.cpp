// The random workload with its numbers drawn inside the loop, by the standard library, into an allocator
// that does nothing. It is the yardstick for mrbench's loop and for its generator.

#include <cstdint>
#include <random>
#include <vector>

using Allocate = void* (*)(size_t, int, void*);
using Deallocate = void (*)(void*, size_t, int, void*);

// Returns the peak live bytes, by which the caller checks that this is the same trace.
extern "C" uint64_t drawing_loop(uint64_t count, uint64_t largest, uint64_t cap, Allocate allocate, Deallocate free) {
    struct Block {
        void* pointer;
        uint64_t size;
    };
    std::default_random_engine engine;
    std::uniform_int_distribution<uint64_t> sizes(1, largest), picks(0, count - 1);
    std::uniform_int_distribution<int> percent(0, 99);
    std::vector<Block> live;
    uint64_t made = 0, bytes = 0, peak = 0;
    for (uint64_t step = 0; step < 2 * count; ++step) {
        const uint64_t size = sizes(engine);
        if (live.empty() || (percent(engine) < 73 && made < count && bytes + size < cap)) {
            live.push_back({allocate(size, 0, nullptr), size});
            ++made;
            bytes += size;
            if (bytes > peak) peak = bytes;
        } else {
            Block& block = live[picks(engine) % live.size()];
            free(block.pointer, block.size, 0, nullptr);
            bytes -= block.size;
            block = live.back();
            live.pop_back();
        }
    }
    return peak;
}

// The least that any replay can cost: the calls alone, with nothing to look up and no branch to guess.
extern "C" void bare_calls(uint64_t calls, void* (*allocate)(size_t, int, void*)) {
    for (uint64_t call = 0; call < calls; ++call) allocate(call, 0, nullptr);
}
