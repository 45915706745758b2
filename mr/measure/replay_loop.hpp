// The native driver's inner loop. It is a header so that C++ exceptions are caught once, not once a call.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <ctime>
#include <exception>
#include <string>
#include <thread>

namespace mrbench {

using Allocate = void* (*)(size_t size, int device, void* stream);
using Deallocate = void (*)(void* pointer, size_t size, int device, void* stream);
// cuMemsetD2D8Async
using Memset2D = int (*)(uintptr_t pointer, size_t pitch, unsigned char value, size_t width, size_t height,
                         void* stream);

// The smallest piece in which a GPU maps or migrates memory.
constexpr size_t touch_stride = 64 << 10;

inline int64_t now_ns() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1'000'000'000LL + now.tv_nsec;
}

// Threads spin here rather than sleep: waking one takes longer than a short pass.
struct Gate {
    std::atomic<int> awaited{0};
    void expect(int threads) { awaited = threads; }
    void pass() {
        --awaited;
        while (awaited > 0) std::this_thread::yield();
    }
};

enum Stop { reached_end, returned_null, threw };

struct Loop {
    const uint8_t* operation;
    const uint32_t* allocation;
    const uint64_t* size;
    const uint16_t* stream;
    void* const* handles;
    uint64_t* pointers;  // by allocation; zero for one that failed
    int64_t* latencies = nullptr;
    Allocate allocate;
    Deallocate deallocate;
    Memset2D memset_2d = nullptr;
    int device;
    uint64_t mask;  // zero for the baseline, which turns every size and pointer into zero
    int64_t cursor = 0;
    std::string message;

    bool touch(int64_t event) {
        const size_t rows = (size[event] + touch_stride - 1) / touch_stride;
        const int status = memset_2d(pointers[allocation[event]], touch_stride, 0, 1, rows, handles[stream[event]]);
        if (status) message = "writing to the allocation failed with CUDA error " + std::to_string(status);
        return !status;
    }

    // Stops with the cursor on the event that failed, or at `end`.
    Stop run(int64_t end) {
        try {
            return latencies || memset_2d ? replay<true>(end) : replay<false>(end);
        } catch (const std::exception& error) {
            message = error.what();
        } catch (...) {
            message = "unknown C++ exception";
        }
        return threw;
    }

    template <bool extras>
    Stop replay(const int64_t end) {
        for (int64_t event = cursor; event < end; ++event) {
            cursor = event;
            uint64_t& pointer = pointers[allocation[event]];
            void* const handle = handles[stream[event]];
            const uint64_t bytes = size[event] & mask;
            const int64_t started = extras && latencies ? now_ns() : 0;
            if (operation[event] == 0) {
                pointer = reinterpret_cast<uint64_t>(allocate(bytes, device, handle)) | ~mask;
                if (!pointer) return returned_null;
                if (extras && memset_2d && !touch(event)) return threw;
            } else if (pointer) {
                deallocate(reinterpret_cast<void*>(pointer & mask), bytes, device, handle);
            }
            if (extras && latencies) latencies[event] = now_ns() - started;
        }
        cursor = end;
        return reached_end;
    }
};

}  // namespace mrbench
