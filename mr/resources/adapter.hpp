// What every adapter shares. An adapter gives a library's allocator the native driver's two C functions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>

namespace {

thread_local std::string last_error;

// For functions that Python calls through ctypes, which an exception would abort.
template <typename Work>
int guarded(Work work) {
    try {
        work();
        return 0;
    } catch (const std::exception& error) {
        last_error = error.what();
    } catch (...) {
        last_error = "unknown C++ exception";
    }
    return 1;
}

}  // namespace

extern "C" {

const char* mrbench_last_error() { return last_error.c_str(); }

// Null means out of memory. The native driver catches any other error.
void* mrbench_allocate(size_t size, int device, void* stream);
void mrbench_deallocate(void* pointer, size_t size, int device, void* stream);

// An error gives 1, which is no address.
uintptr_t mrbench_guarded_allocate(size_t size, int device, void* stream) {
    void* pointer = nullptr;
    return guarded([&] { pointer = mrbench_allocate(size, device, stream); }) ?: reinterpret_cast<uintptr_t>(pointer);
}
}
